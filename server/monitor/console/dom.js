// Makes and updates elements. Data becomes text nodes and attributes, never markup.

/** @typedef {Node | string | false | null | undefined | Children} Child */
/** @typedef {Child[]} Children */
/** @typedef {(event: Event) => unknown} Handler */
/** @typedef {string | Record<string, string | number | boolean | undefined | Handler>} Attributes */

/** @type {(child: Child) => Node[]} */
function nodesOf(child) {
  if (Array.isArray(child)) return child.flatMap(nodesOf);
  if (!child) return [];
  return [typeof child === "string" ? new Text(child) : child];
}

/**
 * @template {Element} E
 * @param {E} element
 * @param {Attributes} attributes Or just the class. Those that are false or missing are left out.
 * @param {Children} children Those that are false, empty or missing are left out.
 */
function fill(element, attributes, children) {
  const all = typeof attributes === "string" ? { class: attributes } : attributes;
  for (const [name, value] of Object.entries(all)) {
    if (typeof value === "function") Object.assign(element, { [name]: value });
    else if (value === true) element.setAttribute(name, "");
    else if (value !== false && value !== undefined) element.setAttribute(name, String(value));
  }
  for (const node of nodesOf(children)) element.append(node);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Children} children
 */
export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

/** @type {(tag: string, attributes: Attributes, ...children: Children) => SVGElement} */
export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** @param {Children} children */
export const small = (...children) => html("small", {}, children);

/**
 * @param {string} label
 * @param {Handler} onclick
 * @param {string} [kind] "primary", "danger" or "link".
 * @param {string} [name] Buttons of one name take each other's place, and the focus with it.
 */
export const button = (label, onclick, kind = "", name = label) =>
  html("button", { type: "button", class: kind, "data-name": name, onclick }, label);

/** @param {string} id */
export function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`index.html lacks #${id}`);
  return element;
}

/** @type {(parent: Element, ...children: Children) => void} */
export const replace = (parent, ...children) => parent.replaceChildren(...nodesOf(children));

/** @param {Node} node */
const identityOf = (node) =>
  node instanceof Element
    ? `${node.nodeName} ${node.id} ${node.getAttribute("data-name") ?? node.classList[0]}`
    : node.nodeName;

/** @type {(old: Node, next: Node) => void} */
function update(old, next) {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  for (const name of old.getAttributeNames())
    if (!next.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of next.attributes)
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  if (old instanceof HTMLElement && next instanceof HTMLElement) {
    old.onclick = next.onclick;
    old.oninput = next.oninput;
  }
  patch(old, [...next.childNodes]);
}

/**
 * Changes only what differs, so that typing, a selection, the focus and scrolling outlast a refresh.
 * An element is recognised by its tag, its id, and its `data-name` or else its first class.
 * @type {(parent: Element, ...children: Children) => void}
 */
export function patch(parent, ...children) {
  /** @type {Map<string, ChildNode[]>} */
  const spare = new Map();
  for (const old of parent.childNodes) {
    const identity = identityOf(old);
    if (!spare.get(identity)?.push(old)) spare.set(identity, [old]);
  }
  const wanted = nodesOf(children).map((next) => {
    const old = spare.get(identityOf(next))?.shift() ?? next;
    if (old !== next) update(old, next);
    return old;
  });
  for (const old of [...spare.values()].flat()) old.remove();

  let next = parent.firstChild;
  for (const node of wanted) {
    // A move would take the focus away, so the others move around the element that has it.
    if (node === next || node.contains(document.activeElement)) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { argv } from "node:process";

// The rules are installed beside eslint, outside the repository.
const { recommended } = createRequire(realpathSync(argv[1]))("@eslint/js").configs;
const browser = "AbortSignal Node Text URL document fetch location setTimeout".split(" ");
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  recommended,
  {
    languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, "readonly"])) },
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 120],
      "no-restricted-properties": [
        "error",
        ...markup.map((property) => ({ property, message: "Names must stay text." })),
      ],
      "no-shadow": "error",
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];

import { realpathSync } from "node:fs";
import { createRequire } from "node:module";
import { argv } from "node:process";

// The rules are installed beside eslint, outside the repository.
const { recommended } = createRequire(realpathSync(argv[1]))("@eslint/js").configs;
const markup = ["innerHTML", "outerHTML", "insertAdjacentHTML"];

export default [
  recommended,
  {
    rules: {
      eqeqeq: "error",
      "max-len": ["error", 120],
      "no-restricted-properties": [
        "error",
        ...markup.map((property) => ({ property, message: "Names must stay text." })),
      ],
      "no-shadow": "error",
      "no-undef": "off", // tsc finds these, and knows the browser's globals.
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];

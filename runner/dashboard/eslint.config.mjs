import js from "@eslint/js";

export default [
  js.configs.recommended,
  {
    files: ["*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      // The build joins these files into one script, so names cross files. tsc checks them.
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      curly: "error",
      eqeqeq: "error",
      "no-eval": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text: build nodes with h().",
        })),
      ],
    },
  },
];

const js = require("@eslint/js");

module.exports = [
  { ignores: ["target/", ".tools/"] },
  js.configs.recommended,
  {
    // A page joins these files into one script. tsc sees them together, and finds unknown names.
    files: ["host/report/src/html/script/*/*.js"],
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }] },
  },
];

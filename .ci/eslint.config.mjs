import js from "@eslint/js";
import globals from "globals";

export default [
  {
    files: ["service/dashboard/static/**/*.js", "cellswarm/pictures/static/*.js"],
    ...js.configs.recommended,
    languageOptions: { globals: { ...globals.browser, Plotly: "readonly" } },
  },
];

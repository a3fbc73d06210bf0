import js from "@eslint/js";
import typescript from "typescript-eslint";

const asHtml = ["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
  property,
  message: "Model and tool text is never HTML. Build nodes with el().",
}));

export default typescript.config({ ignores: ["dist"] }, js.configs.recommended, {
  files: ["src/**/*.ts"],
  extends: [typescript.configs.recommendedTypeChecked],
  languageOptions: { parserOptions: { projectService: true } },
  rules: { "no-restricted-properties": ["error", ...asHtml] },
});

import { build } from "esbuild";

const common = { bundle: true, minify: true, outdir: "dist", logLevel: "warning" };

await build({ ...common, entryPoints: ["src/extension.ts"], platform: "node", external: ["vscode"] });
await build({
  ...common,
  entryPoints: { webview: "src/webview/main.ts", style: "src/webview/style.css" },
  loader: { ".ttf": "file" },
});

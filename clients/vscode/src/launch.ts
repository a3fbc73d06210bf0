/** Which program to start, and the environment that its sessions get. */

import { accessSync, constants, existsSync, statSync } from "node:fs";
import { homedir } from "node:os";
import * as path from "node:path";
import * as vscode from "vscode";

export const KEY_VARIABLES = ["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "OPENROUTER_API_KEY"] as const;

export class NotInstalled extends Error {}

interface PythonApi {
  environments: {
    getActiveEnvironmentPath(resource?: vscode.Uri): { path: string };
    onDidChangeActiveEnvironmentPath: vscode.Event<unknown>;
  };
}

export function findProgram(): string {
  const chosen = expandHome(vscode.workspace.getConfiguration("goalgate").get("path", "").trim());
  const folders = [...(process.env.PATH ?? "").split(path.delimiter), path.join(homedir(), ".local", "bin")];
  const candidates = path.isAbsolute(chosen)
    ? [chosen]
    : folders.filter((folder) => path.isAbsolute(folder)).map((folder) => path.join(folder, chosen || "goalgate"));
  const found = candidates.find(isProgram);
  if (found) {
    return found;
  }
  throw new NotInstalled(
    chosen
      ? `The setting goalgate.path is ${chosen}, but there is no such program.`
      : 'The goalgate program was not found. Run "pipx install ." in a checkout of Goalgate, or set goalgate.path.',
  );
}

export async function sessionEnvironment(secrets: vscode.SecretStorage): Promise<NodeJS.ProcessEnv> {
  const environment = { ...process.env };
  // Set for the extension host alone. It would make any Electron program in a gate run as plain Node.
  delete environment.ELECTRON_RUN_AS_NODE;
  const model = vscode.workspace.getConfiguration("goalgate").get("model", "").trim();
  if (model) {
    environment.GOALGATE_MODEL = model;
  }
  for (const variable of KEY_VARIABLES) {
    environment[variable] = (await secrets.get(variable)) ?? environment[variable];
  }
  const programs = await pythonFolder();
  if (programs) {
    const prefix = path.dirname(programs);
    environment.PATH = [programs, environment.PATH].join(path.delimiter);
    if (existsSync(path.join(prefix, "pyvenv.cfg"))) {
      environment.VIRTUAL_ENV = prefix;
    } else if (existsSync(path.join(prefix, "conda-meta"))) {
      environment.CONDA_PREFIX = prefix;
    }
  }
  return environment;
}

export async function pythonApi(): Promise<PythonApi | undefined> {
  try {
    const api = await vscode.extensions.getExtension<Partial<PythonApi>>("ms-python.python")?.activate();
    return api?.environments && { environments: api.environments };
  } catch {
    return undefined; // a broken Python extension must not keep Goalgate from starting
  }
}

/** The folder of the selected interpreter. Without the Python extension: its setting, or the folder's .venv. */
async function pythonFolder(): Promise<string | undefined> {
  const folder = vscode.workspace.workspaceFolders?.[0]?.uri;
  const selected = (await pythonApi())?.environments.getActiveEnvironmentPath(folder).path;
  const setting = vscode.workspace.getConfiguration("python", folder).get<string>("defaultInterpreterPath");
  const root = folder?.fsPath ?? homedir();
  return [selected, setting, ".venv"]
    .flatMap((choice) => (choice ? [path.resolve(root, expandHome(choice.replace("${workspaceFolder}", root)))] : []))
    .flatMap((choice) => [choice, path.join(choice, "bin", "python")])
    .filter(isProgram)
    .map((interpreter) => path.dirname(interpreter))[0];
}

function expandHome(file: string): string {
  return file.replace(/^~(?=\/)/, homedir());
}

function isProgram(file: string): boolean {
  try {
    accessSync(file, constants.X_OK);
    return statSync(file).isFile();
  } catch {
    return false;
  }
}

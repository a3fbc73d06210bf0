/** The parts of the extension that its commands work with. */

import type { Documents } from "./documents";
import type { Models } from "./models";
import type { Plots } from "./plots";
import type { Project } from "./project";
import type { Reviews } from "./review";
import type { Server } from "./server";
import type { Sessions } from "./sessions";
import type { Sidebar } from "./sidebar";

export type Params = Record<string, unknown>;

export interface Parts {
  server: Server;
  sessions: Sessions;
  project: Project;
  sidebar: Sidebar;
  documents: Documents;
  reviews: Reviews;
  plots: Plots;
  models: Models;
}

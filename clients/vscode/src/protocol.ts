// `make generated` writes this file from protocol/. Do not edit it.

export interface Approve {
  scope?: "once" | "always";
  id?: string | null;
}

export type Attach = object;

export type BudgetClear = object;

export interface BudgetSet {
  maxTokens?: number | null;
  maxCost?: number | null;
  maxTime?: number | null;
}

export interface Compact {
  focus?: string;
}

export interface CronAdd {
  attempts?: number | null;
  attemptModels?: string[];
  metric?: string | null;
  minimize?: boolean;
  maximize?: boolean;
  target?: string | null;
  metricTimeout?: number | null;
  strict?: boolean;
  hiddenGates?: string[];
  hiddenFiles?: string[];
  examine?: boolean;
  mutate?: number | null;
  deliver?: string | null;
  tz?: string | null;
  repeat?: number | null;
  condition?: string | null;
  goal?: boolean;
  gates?: string[];
  protect?: string[];
  noBaseline?: boolean;
  allowExisting?: boolean;
  knownFailures?: string[];
  passes?: number | null;
  worktree?: boolean;
  setup?: string | null;
  model?: string | null;
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  mode?: "ask" | "edits" | "auto" | null;
  maxTurns?: number | null;
  maxTokens?: number | null;
  maxCost?: number | null;
  maxTime?: number | null;
  schedule: string;
  prompt: string;
  job?: string | null;
}

export type CronDoctor = object;

export interface CronEdit {
  attempts?: number | null;
  attemptModels?: string[];
  metric?: string | null;
  minimize?: boolean;
  maximize?: boolean;
  target?: string | null;
  metricTimeout?: number | null;
  strict?: boolean;
  hiddenGates?: string[];
  hiddenFiles?: string[];
  examine?: boolean;
  mutate?: number | null;
  deliver?: string | null;
  tz?: string | null;
  repeat?: number | null;
  condition?: string | null;
  goal?: boolean;
  gates?: string[];
  protect?: string[];
  noBaseline?: boolean;
  allowExisting?: boolean;
  knownFailures?: string[];
  passes?: number | null;
  worktree?: boolean;
  setup?: string | null;
  model?: string | null;
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  mode?: "ask" | "edits" | "auto" | null;
  maxTurns?: number | null;
  maxTokens?: number | null;
  maxCost?: number | null;
  maxTime?: number | null;
  job: string;
  schedule?: string | null;
  prompt?: string | null;
  unset?: string[];
}

export interface CronJobs {
  after?: number | null;
}

export type CronList = object;

export interface CronNext {
  schedule: string;
  tz?: string | null;
  after?: string | null;
  count?: number;
}

export interface CronPause {
  job: string;
}

export interface CronRemove {
  job: string;
}

export interface CronResume {
  job: string;
}

export type CronReview = object;

export interface CronRunNow {
  job: string;
  deliver?: string | null;
}

export interface CronShow {
  job: string;
}

export interface Deny {
  reason?: string;
  id?: string | null;
}

export type Detach = object;

export interface DoubtAccept {
  doubt?: string | null;
}

export type DoubtList = object;

export interface Draft {
  text: string;
  gates: string[];
}

export interface EditorOptions {
  runOnSave?: boolean;
  ownInterface?: boolean;
}

export type ExamAdopt = object;

export type ExamDrop = object;

export type ExamShow = object;

export interface GateAdd {
  command: string;
  timeout?: number;
  retries?: number;
  always?: boolean;
  report?: string | null;
  pattern?: string | null;
  allowExisting?: boolean;
  knownFailures?: string[];
  passes?: number;
}

export type GateClear = object;

export type GateList = object;

export interface GateRemove {
  number: number;
  command?: string | null;
}

export type GateRun = object;

export interface GateSpec {
  command: string;
  timeout?: number;
  retries?: number;
  always?: boolean;
  report?: string | null;
  pattern?: string | null;
  allowExisting?: boolean;
  knownFailures?: string[];
  passes?: number;
}

export interface GoalAccept {
  shown?: Draft | null;
}

export type GoalClear = object;

export interface GoalDiff {
  number?: number | null;
}

export interface GoalDraft {
  text: string;
}

export interface GoalLoad {
  file: string;
}

export interface GoalNotify {
  targets?: string | null;
}

export type GoalPause = object;

export interface GoalReport {
  asJson?: boolean;
}

export interface GoalResume {
  maxTokens?: number | null;
  maxCost?: number | null;
  maxTime?: number | null;
  gates?: GateSpec[];
  maxTurns?: number | null;
  protect?: string[];
  allowNew?: boolean;
  notify?: string | null;
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  allowExisting?: boolean;
  knownFailures?: string[];
  passes?: number | null;
  reply?: string;
}

export interface GoalRewind {
  number?: number | null;
  undo?: boolean;
  force?: boolean;
}

export interface GoalSet {
  attempts?: number | null;
  attemptModels?: string[];
  metric?: string | null;
  minimize?: boolean;
  maximize?: boolean;
  target?: string | null;
  metricTimeout?: number | null;
  strict?: boolean;
  hiddenGates?: string[];
  hiddenFiles?: string[];
  examine?: boolean;
  mutate?: number | null;
  maxTokens?: number | null;
  maxCost?: number | null;
  maxTime?: number | null;
  gates?: GateSpec[];
  maxTurns?: number | null;
  protect?: string[];
  allowNew?: boolean;
  notify?: string | null;
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  allowExisting?: boolean;
  knownFailures?: string[];
  passes?: number | null;
  text: string;
  noBaseline?: boolean;
  trust?: boolean;
  name?: string | null;
  includeChanges?: boolean;
  setup?: string | null;
  worktree?: boolean;
  orSubgoal?: boolean;
}

export type GoalShow = object;

export type GoalStatus = object;

export type GoalStep = object;

export type GoalUnwait = object;

export interface GoalWait {
  pid: number;
  reason?: string;
}

export interface GoalsAccept {
  name: string;
  doubt?: string | null;
  shown?: string | null;
}

export interface GoalsAdd {
  attempts?: number | null;
  attemptModels?: string[];
  metric?: string | null;
  minimize?: boolean;
  maximize?: boolean;
  target?: string | null;
  metricTimeout?: number | null;
  strict?: boolean;
  hiddenGates?: string[];
  hiddenFiles?: string[];
  examine?: boolean;
  mutate?: number | null;
  maxTokens?: number | null;
  maxCost?: number | null;
  maxTime?: number | null;
  gates?: GateSpec[];
  maxTurns?: number | null;
  protect?: string[];
  allowNew?: boolean;
  notify?: string | null;
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  allowExisting?: boolean;
  knownFailures?: string[];
  passes?: number | null;
  text: string;
  noBaseline?: boolean;
  trust?: boolean;
  name?: string | null;
  includeChanges?: boolean;
  setup?: string | null;
  after?: string | null;
  stagedIn?: string | null;
  mode?: "ask" | "edits" | "auto" | null;
}

export interface GoalsChoose {
  name: string;
  attempt?: string | null;
}

export interface GoalsDiff {
  name: string;
}

export interface GoalsDrop {
  name: string;
}

export interface GoalsExam {
  name: string;
  drop?: boolean;
  adopt?: boolean;
}

export interface GoalsLand {
  name: string;
  setup?: string | null;
  commit?: string | null;
  force?: boolean;
}

export interface GoalsList {
  all?: boolean;
}

export interface GoalsReply {
  name: string;
  text: string;
}

export interface GoalsReport {
  name: string;
  asJson?: boolean;
}

export interface GoalsResume {
  maxTokens?: number | null;
  maxCost?: number | null;
  maxTime?: number | null;
  name: string;
}

export interface GoalsRework {
  name: string;
}

export interface GoalsRun {
  name?: string | null;
  jobs?: number;
  maxCost?: number | null;
  notify?: string | null;
  mode?: "ask" | "edits" | "auto" | null;
}

export interface GoalsShow {
  name: string;
}

export interface GoalsStart {
  attempts?: number | null;
  attemptModels?: string[];
  metric?: string | null;
  minimize?: boolean;
  maximize?: boolean;
  target?: string | null;
  metricTimeout?: number | null;
  strict?: boolean;
  hiddenGates?: string[];
  hiddenFiles?: string[];
  examine?: boolean;
  mutate?: number | null;
  maxTokens?: number | null;
  maxCost?: number | null;
  maxTime?: number | null;
  gates?: GateSpec[];
  maxTurns?: number | null;
  protect?: string[];
  allowNew?: boolean;
  notify?: string | null;
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  allowExisting?: boolean;
  knownFailures?: string[];
  passes?: number | null;
  text: string;
  noBaseline?: boolean;
  trust?: boolean;
  name?: string | null;
  includeChanges?: boolean;
  setup?: string | null;
  mode?: "ask" | "edits" | "auto" | null;
}

export type GoalsStep = object;

export interface GoalsStop {
  name?: string | null;
}

export interface Handoff {
  model: string;
}

export type HeartbeatClear = object;

export type HeartbeatPause = object;

export type HeartbeatResume = object;

export interface HeartbeatSet {
  interval: number;
  prompt: string;
  condition?: string | null;
}

export type HeartbeatStatus = object;

export type Help = object;

export interface Image {
  mimeType: "image/png" | "image/jpeg" | "image/gif" | "image/webp";
  data: string;
}

export interface JobsKill {
  id: string;
}

export type JobsList = object;

export interface JobsLog {
  id: string;
}

export interface JobsWait {
  id: string;
}

export interface McpServer {
  command?: string | null;
  args?: string[];
  env?: Record<string, string>;
  url?: string | null;
  headers?: Record<string, string>;
  tools?: string[] | null;
  judgeTools?: string[];
  timeout?: number;
  startupTimeout?: number;
}

export type MemoryList = object;

export interface MemoryRemove {
  number: number;
}

export type NewSession = object;

export interface ProtectAccept {
  shown?: string | null;
}

export interface ProtectAdd {
  glob: string;
  allowNew?: boolean;
}

export type ProtectList = object;

export interface ProtectRemove {
  number: number;
}

export type ProtectRestore = object;

export interface Refine {
  focus?: string;
}

export type RefineUndo = object;

export interface Resume {
  id?: string | null;
}

export interface SessionChanges {
  sessionId: string;
  number: number;
}

export interface SessionClose {
  sessionId: string;
}

export interface SessionFile {
  sessionId: string;
  number?: number;
  tree?: string | null;
  path: string;
}

export interface SessionHistory {
  sessionId: string;
  after?: number | null;
  limit?: number | null;
}

export interface SessionList {
  cwd?: string | null;
  running?: boolean;
  query?: string;
}

export interface SessionNew {
  cwd?: string | null;
  mode?: "ask" | "edits" | "auto" | null;
  mcpServers?: Record<string, McpServer> | null;
}

export interface SessionOpen {
  sessionId: string;
  adoptEnvironment?: boolean;
  mcpServers?: Record<string, McpServer> | null;
}

export interface SessionProtected {
  sessionId: string;
  path: string;
}

export interface SessionSend {
  sessionId: string;
  text: string;
  images?: Image[];
  context?: string;
}

export interface SessionState {
  sessionId: string;
}

export interface SessionTampered {
  sessionId: string;
}

export interface SessionTests {
  sessionId: string;
}

export interface SessionsDelete {
  id: string;
}

export interface SessionsExport {
  id?: string | null;
  file?: string | null;
}

export interface SessionsList {
  words?: string;
}

export interface SessionsRename {
  title: string;
  id?: string | null;
}

export interface SetEffort {
  effort?: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | "default" | null;
}

export interface SetMode {
  mode?: "ask" | "edits" | "auto" | null;
}

export interface SetModel {
  model?: string | null;
}

export type ShowUsage = object;

export type SkillsList = object;

export interface SkillsRemove {
  skill: string;
}

export interface SkillsShow {
  skill: string;
}

export interface Steer {
  text: string;
}

export type Stop = object;

export interface SubgoalAdd {
  text: string;
}

export type SubgoalClear = object;

export type SubgoalList = object;

export interface SubgoalRemove {
  number: number;
}

export interface WorkspaceChanges {
  cwd?: string | null;
  name: string;
}

export interface WorkspaceCheck {
  cwd?: string | null;
  gates?: GateSpec[];
  only?: boolean;
  trust?: boolean;
}

export interface WorkspaceClear {
  cwd?: string | null;
}

export interface WorkspaceGoals {
  cwd?: string | null;
}

export interface WorkspaceInspect {
  cwd?: string | null;
}

export interface WorkspaceLearned {
  cwd?: string | null;
}

export interface WorkspaceTrust {
  cwd?: string | null;
  digest?: string | null;
}

export interface WorkspaceVerify {
  cwd?: string | null;
  base?: string | null;
  gates?: GateSpec[];
  hiddenGates?: string[];
  hiddenFiles?: string[];
  mutate?: number | null;
  setup?: string | null;
  accept?: string[];
  trust?: boolean;
}

export interface WorkspaceWatch {
  cwd?: string | null;
  after?: number | null;
}

export interface Approval {
  id: string;
  tool: string;
  subject: string;
  detail: string;
  callId: string | null;
  diff: FileDiff | null;
}

export interface ApprovalEvent {
  id: string;
  tool: string;
  subject: string;
  detail: string;
  callId: string | null;
  diff: FileDiff | null;
  seq: number;
  time: number;
  type: "approval";
  status: "pending" | "approved" | "denied" | "withdrawn";
}

export interface Attempt {
  name: string;
  model: string;
  status: "active" | "waiting" | "paused" | "blocked" | "done" | "queued";
  reason: string;
  branch: string | null;
  chosen: boolean;
  stale: boolean;
  dropped: boolean;
  sessionId: string | null;
  excusedDoubts: number;
  best: number | null;
  changes: ChangedLines | null;
  usage: Usage;
}

export interface Budget {
  maxTokens: number | null;
  maxCost: number | null;
  maxTime: number | null;
}

export interface ChangedLines {
  files: number;
  added: number;
  removed: number;
}

export interface Checkpoint {
  number: number;
  label: string;
  turn: number | null;
  tree: string;
  files: number;
  outcome: string;
  tokens: number;
  time: number;
}

export interface ContextUse {
  used: number;
  size: number;
}

export interface Contract {
  verify: string[];
  constraints: string[];
  boundaries: string[];
  stopWhen: string[];
  doneWhen: string[];
}

export interface Criterion {
  id: string;
  kind: "goal" | "verify" | "done_when" | "subgoal";
  text: string;
}

export interface CronJob {
  maxTokens: number | null;
  maxCost: number | null;
  maxTime: number | null;
  name: string;
  schedule: string;
  tz: string;
  prompt: string;
  cwd: string;
  model: string;
  mode: "ask" | "edits" | "auto";
  effort: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  deliver: string[];
  status: "active" | "paused" | "finished";
  nextAt: number | null;
  runsLeft: number | null;
  condition: string | null;
  goal: boolean;
  gates: string[];
  protect: string[];
  noBaseline: boolean;
  allowExisting: boolean;
  knownFailures: string[];
  passes: number | null;
  maxTurns: number | null;
  strict: boolean;
  hiddenGates: string[];
  hiddenFiles: string[];
  examine: boolean;
  mutate: number | null;
  worktree: boolean;
  setup: string | null;
  attempts: number | null;
  attemptModels: string[];
  metric: string | null;
  minimize: boolean;
  maximize: boolean;
  target: string | null;
  metricTimeout: number | null;
  sandbox: boolean;
  runs: CronRun[];
}

export interface CronRun {
  id: string;
  status: "running" | "ok" | "silent" | "skipped" | "failed";
  startedAt: number;
  endedAt: number | null;
  summary: string;
  sessionId: string | null;
  outputFile: string | null;
  skippedBefore: number;
  withheld: boolean;
  deliveries: DeliveryState[];
}

export interface DeliveryState {
  to: string;
  label: string;
  status: "pending" | "sent" | "failed" | "unconfirmed";
  attempts: number;
  error: string;
  retryAt: number | null;
}

export interface DeltaEvent {
  seq: number;
  time: number;
  type: "delta";
  text: string;
}

export interface Doubt {
  id: string;
  kind: string;
  text: string;
  path: string | null;
  line: number | null;
  evidence: string;
  mayBeUsers: boolean;
  excusedBy: "judge" | "user" | null;
  excuse: string | null;
}

export interface FileChange {
  path: string;
  change: "added" | "changed" | "deleted";
}

export interface FileDiff {
  path: string;
  old: string | null;
  new: string;
}

export interface Finding {
  path: string;
  line: number;
  column: number | null;
  message: string;
  severity: "error" | "warning" | "info";
  test: string | null;
  excused: boolean;
  related: Related[];
}

export interface Gate {
  command: string;
  timeout: number;
  retries: number;
  always: boolean;
  report: string | null;
  pattern: string | null;
  allowExisting: boolean;
  knownFailures: string[];
  passes: number;
  status: "pending" | "passed" | "failed";
  exitCode: number | null;
  error: string | null;
  hint: string | null;
  output: string;
  outputFile: string | null;
  seconds: number;
  findings: Finding[];
  testsRun: number | null;
  tree: string | null;
  failing: string[];
  excused: string[];
  hidden: boolean;
  exam: boolean;
  attempts: number;
  replayed: boolean;
  baseline: GateBaseline | null;
  isFromBaseline: boolean;
  flaky: boolean;
  flakyTests: string[];
  newlyFailing: string[];
  fixed: string[];
}

export interface GateBaseline {
  status: "passed" | "failed";
  failing: string[];
}

export interface GateEvent {
  seq: number;
  time: number;
  type: "gate";
  gate: Gate;
}

export interface GateTests {
  gate: Gate;
  tests: TestState[];
}

export interface Goal {
  id: string;
  name: string;
  text: string;
  status: "active" | "waiting" | "paused" | "blocked" | "done" | "queued";
  reason: string;
  turns: number;
  maxTurns: number;
  turnsLeft: number;
  subgoals: string[];
  criteria: Criterion[];
  contract: Contract;
  gates: Gate[];
  verdict: Verdict | null;
  wait: Wait | null;
  usage: Usage;
  seconds: number;
  budget: Budget;
  protect: Protect[];
  tampered: Tamper[];
  doubts: Doubt[];
  notes: Doubt[];
  warnings: string[];
  strict: boolean;
  question: string | null;
  stale: boolean;
  branch: string | null;
  worktree: string | null;
  commit: string | null;
  landed: boolean;
  metric: Metric | null;
  standing: "blocked" | "paused" | "refused" | "stale" | "done" | "active" | "waiting" | "queued" | "landed" | "dropped";
  actions: ("reply" | "accept" | "exam" | "protection" | "resume" | "run" | "pause" | "review" | "land" | "rework" | "drop")[];
  after: string | null;
  dropped: boolean;
  landingProblem: string | null;
  sessionId: string | null;
  changes: ChangedLines | null;
  attempts: Attempt[];
  choice: string;
}

export interface GoalChanges {
  name: string;
  sessionId: string;
  before: string;
  after: string;
  files: FileChange[];
  modes: Record<string, string>;
}

export interface GoalEvent {
  seq: number;
  time: number;
  type: "goal";
  goal: Goal | null;
}

export interface GoalsAnswer {
  text: string;
  ok: boolean;
  goals: Goal[];
  hasMore: boolean;
  steps: number;
  mayRework: string | null;
}

export interface Heartbeat {
  prompt: string;
  interval: number;
  condition: string | null;
  status: "active" | "paused";
  reason: string;
  nextAt: number;
}

export interface Job {
  id: string;
  kind: "command" | "delegation";
  command: string;
  pid: number | null;
  status: "running" | "exited" | "killed" | "lost";
  exitCode: number | null;
  error: string | null;
  service: boolean;
  watch: string | null;
  startedAt: number;
  endedAt: number | null;
}

export interface JobEvent {
  seq: number;
  time: number;
  type: "job";
  job: Job;
}

export interface LearnedFile {
  kind: "memory" | "skill";
  name: string;
  description: string;
  path: string;
}

export interface Location {
  path: string;
  line: number | null;
}

export interface MessageEvent {
  seq: number;
  time: number;
  type: "message";
  role: "user" | "assistant";
  source: "user" | "goal" | "job" | "heartbeat" | "worker";
  text: string;
}

export interface Metric {
  command: string;
  direction: "minimize" | "maximize";
  name: string | null;
  gain: number | null;
  baseline: number | null;
  best: number | null;
  target: number | null;
  confirmation: string;
  history: Try[];
}

export interface NoticeEvent {
  seq: number;
  time: number;
  type: "notice";
  text: string;
  minor: boolean;
}

export interface PlanEvent {
  seq: number;
  time: number;
  type: "plan";
  steps: PlanStep[];
}

export interface PlanStep {
  text: string;
  status: "pending" | "in_progress" | "completed";
}

export interface Protect {
  glob: string;
  allowNew: boolean;
}

export interface Related {
  path: string;
  line: number;
  column: number | null;
  message: string;
}

export interface Reply {
  text: string;
  state: State;
}

export interface Setup {
  model: string;
  modelProblem: string | null;
  fileGates: string[];
  suggestedGates: string[];
  mode: "ask" | "edits" | "auto";
  maxTurns: number;
  budget: Budget;
}

export interface State {
  sessionId: string;
  cwd: string;
  busy: boolean;
  mode: "ask" | "edits" | "auto";
  model: string | null;
  effort: "none" | "minimal" | "low" | "medium" | "high" | "xhigh" | "max" | null;
  title: string;
  goal: Goal | null;
  gates: Gate[];
  heartbeat: Heartbeat | null;
  jobs: Job[];
  detached: boolean;
  sandbox: boolean;
  checkpoints: Checkpoint[];
  draft: Draft | null;
  approval: Approval | null;
  queued: string[];
  usage: Record<string, Usage>;
  context: ContextUse | null;
  updatedAt: number;
}

export interface StateEvent {
  seq: number;
  time: number;
  type: "state";
  changes: Record<string, unknown>;
}

export interface Tamper {
  path: string;
  change: "changed" | "deleted" | "added" | "rewritten";
  byUser: boolean;
}

export interface TestState {
  name: string;
  outcome: "passed" | "failed" | "skipped";
  kind: "known" | "old" | "new" | "flaky" | null;
  message: string;
  path: string | null;
  line: number | null;
}

export interface ThoughtEvent {
  seq: number;
  time: number;
  type: "thought";
  text: string;
}

export interface ToolEvent {
  seq: number;
  time: number;
  type: "tool";
  callId: string;
  name: string;
  subject: string;
  status: "started" | "finished" | "failed";
  arguments: Record<string, unknown>;
  output: string;
  kind: "read" | "edit" | "delete" | "move" | "search" | "execute" | "think" | "fetch" | "other";
  locations: Location[];
  diffs: FileDiff[];
}

export interface Try {
  turn: number;
  kept: boolean;
  value: number | null;
  against: number | null;
  runs: number;
  reason: string;
  summary: string;
  checkpoint: number | null;
}

export interface Usage {
  calls: number;
  inputTokens: number;
  cachedTokens: number;
  cacheWriteTokens: number;
  outputTokens: number;
  cost: number;
  unpricedTokens: number;
}

export interface Verdict {
  verdict: "done" | "continue" | "wait" | "blocked";
  reason: string;
  unmet: string[];
  evidence: Record<string, string>;
  excused: Record<string, string>;
  job: string | null;
  watch: string | null;
  seconds: number | null;
}

export interface VerdictEvent {
  verdict: "done" | "continue" | "wait" | "blocked";
  reason: string;
  unmet: string[];
  evidence: Record<string, string>;
  excused: Record<string, string>;
  job: string | null;
  watch: string | null;
  seconds: number | null;
  seq: number;
  time: number;
  type: "verdict";
}

export interface Verification {
  ok: boolean;
  base: string;
  folder: string;
  gates: Gate[];
  doubts: Doubt[];
  notes: Doubt[];
}

export interface Wait {
  kind: "save" | "jobs" | "watch" | "process" | "time";
  jobs: string[];
  pid: number | null;
  seconds: number | null;
  until: number | null;
}

export type SessionEvent = MessageEvent | DeltaEvent | ThoughtEvent | PlanEvent | ToolEvent | ApprovalEvent | GateEvent | VerdictEvent | GoalEvent | JobEvent | NoticeEvent | StateEvent;

/** Each method's params and result. */
export interface Methods {
  "goalgate/session/new": [SessionNew, State];
  "goalgate/session/open": [SessionOpen, State];
  "goalgate/session/state": [SessionState, State];
  "goalgate/session/close": [SessionClose, State];
  "goalgate/session/list": [SessionList, {sessions: State[]}];
  "goalgate/session/history": [SessionHistory, {events: SessionEvent[]}];
  "goalgate/session/send": [SessionSend, Reply];
  "goalgate/session/changes": [SessionChanges, {files: FileChange[]}];
  "goalgate/session/file": [SessionFile, {text: string}];
  "goalgate/session/protected": [SessionProtected, {text: string}];
  "goalgate/session/tampered": [SessionTampered, {tampered: Tamper[], digest: string}];
  "goalgate/session/tests": [SessionTests, {gates: GateTests[]}];
  "goalgate/cron/jobs": [CronJobs, {jobs: CronJob[], version: number}];
  "goalgate/workspace/check": [WorkspaceCheck, {gates: Gate[]}];
  "goalgate/workspace/verify": [WorkspaceVerify, Verification];
  "goalgate/workspace/clear": [WorkspaceClear, object];
  "goalgate/workspace/goals": [WorkspaceGoals, {goals: Goal[]}];
  "goalgate/workspace/watch": [WorkspaceWatch, {goals: Goal[], version: number}];
  "goalgate/workspace/changes": [WorkspaceChanges, GoalChanges];
  "goalgate/workspace/inspect": [WorkspaceInspect, Setup];
  "goalgate/workspace/learned": [WorkspaceLearned, {files: LearnedFile[], facts: string[]}];
  "goalgate/workspace/trust": [WorkspaceTrust, {gates: GateSpec[]}];
  "goalgate/goal/set": [GoalSet & { sessionId: string }, Reply];
  "goalgate/goal/load": [GoalLoad & { sessionId: string }, Reply];
  "goalgate/goal/status": [GoalStatus & { sessionId: string }, Reply];
  "goalgate/goal/show": [GoalShow & { sessionId: string }, Reply];
  "goalgate/goal/pause": [GoalPause & { sessionId: string }, Reply];
  "goalgate/goal/resume": [GoalResume & { sessionId: string }, Reply];
  "goalgate/goal/step": [GoalStep & { sessionId: string }, Reply];
  "goalgate/goal/clear": [GoalClear & { sessionId: string }, Reply];
  "goalgate/goal/draft": [GoalDraft & { sessionId: string }, Reply];
  "goalgate/goal/accept": [GoalAccept & { sessionId: string }, Reply];
  "goalgate/goal/wait": [GoalWait & { sessionId: string }, Reply];
  "goalgate/goal/unwait": [GoalUnwait & { sessionId: string }, Reply];
  "goalgate/goal/gate/add": [GateAdd & { sessionId: string }, Reply];
  "goalgate/goal/gate/list": [GateList & { sessionId: string }, Reply];
  "goalgate/goal/gate/remove": [GateRemove & { sessionId: string }, Reply];
  "goalgate/goal/gate/clear": [GateClear & { sessionId: string }, Reply];
  "goalgate/goal/gate/run": [GateRun & { sessionId: string }, Reply];
  "goalgate/goal/protect/add": [ProtectAdd & { sessionId: string }, Reply];
  "goalgate/goal/protect/list": [ProtectList & { sessionId: string }, Reply];
  "goalgate/goal/protect/remove": [ProtectRemove & { sessionId: string }, Reply];
  "goalgate/goal/protect/restore": [ProtectRestore & { sessionId: string }, Reply];
  "goalgate/goal/protect/accept": [ProtectAccept & { sessionId: string }, Reply];
  "goalgate/goal/doubt/accept": [DoubtAccept & { sessionId: string }, Reply];
  "goalgate/goal/doubt/list": [DoubtList & { sessionId: string }, Reply];
  "goalgate/goal/exam/show": [ExamShow & { sessionId: string }, Reply];
  "goalgate/goal/exam/drop": [ExamDrop & { sessionId: string }, Reply];
  "goalgate/goal/exam/adopt": [ExamAdopt & { sessionId: string }, Reply];
  "goalgate/goal/budget/set": [BudgetSet & { sessionId: string }, Reply];
  "goalgate/goal/budget/clear": [BudgetClear & { sessionId: string }, Reply];
  "goalgate/goal/diff": [GoalDiff & { sessionId: string }, Reply];
  "goalgate/goal/rewind": [GoalRewind & { sessionId: string }, Reply];
  "goalgate/goal/report": [GoalReport & { sessionId: string }, Reply];
  "goalgate/goal/notify": [GoalNotify & { sessionId: string }, Reply];
  "goalgate/steer": [Steer & { sessionId: string }, Reply];
  "goalgate/subgoal/add": [SubgoalAdd & { sessionId: string }, Reply];
  "goalgate/subgoal/list": [SubgoalList & { sessionId: string }, Reply];
  "goalgate/subgoal/remove": [SubgoalRemove & { sessionId: string }, Reply];
  "goalgate/subgoal/clear": [SubgoalClear & { sessionId: string }, Reply];
  "goalgate/goals/add": [GoalsAdd & { sessionId: string }, Reply];
  "goalgate/goals/run": [GoalsRun & { sessionId: string }, Reply];
  "goalgate/goals/step": [GoalsStep & { sessionId: string }, Reply];
  "goalgate/goals/stop": [GoalsStop & { sessionId: string }, Reply];
  "goalgate/goals/start": [GoalsStart & { sessionId: string }, Reply];
  "goalgate/goals/list": [GoalsList & { sessionId: string }, Reply];
  "goalgate/goals/show": [GoalsShow & { sessionId: string }, Reply];
  "goalgate/goals/diff": [GoalsDiff & { sessionId: string }, Reply];
  "goalgate/goals/report": [GoalsReport & { sessionId: string }, Reply];
  "goalgate/goals/reply": [GoalsReply & { sessionId: string }, Reply];
  "goalgate/goals/resume": [GoalsResume & { sessionId: string }, Reply];
  "goalgate/goals/choose": [GoalsChoose & { sessionId: string }, Reply];
  "goalgate/goals/accept": [GoalsAccept & { sessionId: string }, Reply];
  "goalgate/goals/exam": [GoalsExam & { sessionId: string }, Reply];
  "goalgate/goals/land": [GoalsLand & { sessionId: string }, Reply];
  "goalgate/goals/rework": [GoalsRework & { sessionId: string }, Reply];
  "goalgate/goals/drop": [GoalsDrop & { sessionId: string }, Reply];
  "goalgate/heartbeat/every": [HeartbeatSet & { sessionId: string }, Reply];
  "goalgate/heartbeat/status": [HeartbeatStatus & { sessionId: string }, Reply];
  "goalgate/heartbeat/pause": [HeartbeatPause & { sessionId: string }, Reply];
  "goalgate/heartbeat/resume": [HeartbeatResume & { sessionId: string }, Reply];
  "goalgate/heartbeat/clear": [HeartbeatClear & { sessionId: string }, Reply];
  "goalgate/jobs/list": [JobsList & { sessionId: string }, Reply];
  "goalgate/jobs/log": [JobsLog & { sessionId: string }, Reply];
  "goalgate/jobs/wait": [JobsWait & { sessionId: string }, Reply];
  "goalgate/jobs/kill": [JobsKill & { sessionId: string }, Reply];
  "goalgate/detach": [Detach & { sessionId: string }, Reply];
  "goalgate/attach": [Attach & { sessionId: string }, Reply];
  "goalgate/cron/add": [CronAdd & { sessionId: string }, Reply];
  "goalgate/cron/next": [CronNext & { sessionId: string }, Reply];
  "goalgate/cron/list": [CronList & { sessionId: string }, Reply];
  "goalgate/cron/show": [CronShow & { sessionId: string }, Reply];
  "goalgate/cron/edit": [CronEdit & { sessionId: string }, Reply];
  "goalgate/cron/run": [CronRunNow & { sessionId: string }, Reply];
  "goalgate/cron/pause": [CronPause & { sessionId: string }, Reply];
  "goalgate/cron/resume": [CronResume & { sessionId: string }, Reply];
  "goalgate/cron/remove": [CronRemove & { sessionId: string }, Reply];
  "goalgate/cron/review": [CronReview & { sessionId: string }, Reply];
  "goalgate/cron/doctor": [CronDoctor & { sessionId: string }, Reply];
  "goalgate/stop": [Stop & { sessionId: string }, Reply];
  "goalgate/mode": [SetMode & { sessionId: string }, Reply];
  "goalgate/model": [SetModel & { sessionId: string }, Reply];
  "goalgate/effort": [SetEffort & { sessionId: string }, Reply];
  "goalgate/approve": [Approve & { sessionId: string }, Reply];
  "goalgate/deny": [Deny & { sessionId: string }, Reply];
  "goalgate/handoff": [Handoff & { sessionId: string }, Reply];
  "goalgate/compact": [Compact & { sessionId: string }, Reply];
  "goalgate/refine/start": [Refine & { sessionId: string }, Reply];
  "goalgate/refine/undo": [RefineUndo & { sessionId: string }, Reply];
  "goalgate/memory/list": [MemoryList & { sessionId: string }, Reply];
  "goalgate/memory/remove": [MemoryRemove & { sessionId: string }, Reply];
  "goalgate/skills/list": [SkillsList & { sessionId: string }, Reply];
  "goalgate/skills/show": [SkillsShow & { sessionId: string }, Reply];
  "goalgate/skills/remove": [SkillsRemove & { sessionId: string }, Reply];
  "goalgate/sessions/list": [SessionsList & { sessionId: string }, Reply];
  "goalgate/sessions/rename": [SessionsRename & { sessionId: string }, Reply];
  "goalgate/sessions/export": [SessionsExport & { sessionId: string }, Reply];
  "goalgate/sessions/delete": [SessionsDelete & { sessionId: string }, Reply];
  "goalgate/resume": [Resume & { sessionId: string }, Reply];
  "goalgate/new": [NewSession & { sessionId: string }, Reply];
  "goalgate/usage": [ShowUsage & { sessionId: string }, Reply];
  "goalgate/help": [Help & { sessionId: string }, Reply];
}

/** With `cwd` and no session, these answer with a GoalsAnswer. */
export interface GoalsMethods {
  "goalgate/goals/add": GoalsAdd;
  "goalgate/goals/run": GoalsRun;
  "goalgate/goals/step": GoalsStep;
  "goalgate/goals/stop": GoalsStop;
  "goalgate/goals/start": GoalsStart;
  "goalgate/goals/list": GoalsList;
  "goalgate/goals/show": GoalsShow;
  "goalgate/goals/diff": GoalsDiff;
  "goalgate/goals/report": GoalsReport;
  "goalgate/goals/reply": GoalsReply;
  "goalgate/goals/resume": GoalsResume;
  "goalgate/goals/choose": GoalsChoose;
  "goalgate/goals/accept": GoalsAccept;
  "goalgate/goals/exam": GoalsExam;
  "goalgate/goals/land": GoalsLand;
  "goalgate/goals/rework": GoalsRework;
  "goalgate/goals/drop": GoalsDrop;
}

export const COMMANDS = [
  {"id": "goalgate.goal.set", "method": "goalgate/goal/set", "slash": "/goal", "usage": "/goal [--no-baseline] [--allow-existing] [--known-failure TEST] [--passes N] [--name NAME] [--include-changes] [--setup \"CMD\"] [--strict] [--examine] [--mutate TIME] [--hidden-gate \"CMD\"] [--hidden-files SRC[:DEST]] [--attempts N] [--metric \"CMD\"] [--minimize] [--maximize] [--target VALUE|PERCENT%] [--attempt-model MODEL] [--metric-timeout DURATION] [--worktree] TEXT", "summary": "Set the session's goal and start its first turn. `/goal set TEXT` takes any text.", "takesText": true},
  {"id": "goalgate.goal.load", "method": "goalgate/goal/load", "slash": "/goal @", "usage": "/goal @FILE", "summary": "Set the goal from a file.", "takesText": true},
  {"id": "goalgate.goal.status", "method": "goalgate/goal/status", "slash": "/goal status", "usage": "/goal status", "summary": "Say where the goal stands.", "takesText": false},
  {"id": "goalgate.goal.show", "method": "goalgate/goal/show", "slash": "/goal show", "usage": "/goal show", "summary": "Show the goal with its criteria, contract and gates.", "takesText": false},
  {"id": "goalgate.goal.pause", "method": "goalgate/goal/pause", "slash": "/goal pause", "usage": "/goal pause", "summary": "Start nothing more for the goal. A running turn finishes.", "takesText": false},
  {"id": "goalgate.goal.resume", "method": "goalgate/goal/resume", "slash": "/goal resume", "usage": "/goal resume [--allow-existing] [--known-failure TEST] [--passes N]", "summary": "Renew the goal's turns and retries, and start a turn. A stale goal is checked and judged again.", "takesText": false},
  {"id": "goalgate.goal.step", "method": "goalgate/goal/step", "slash": "/goal step", "usage": "/goal step", "summary": "Take one turn of the goal, with its gates and verdict.", "takesText": false},
  {"id": "goalgate.goal.clear", "method": "goalgate/goal/clear", "slash": "/goal clear", "usage": "/goal clear", "summary": "Drop the goal with its gates, and any draft. Files stay as they are.", "takesText": false},
  {"id": "goalgate.goal.draft", "method": "goalgate/goal/draft", "slash": "/goal draft", "usage": "/goal draft TEXT", "summary": "Have the model propose a contract and gates from the repository.", "takesText": true},
  {"id": "goalgate.goal.accept", "method": "goalgate/goal/accept", "slash": "/goal accept", "usage": "/goal accept", "summary": "Start the drafted goal with its gates.", "takesText": false},
  {"id": "goalgate.goal.wait", "method": "goalgate/goal/wait", "slash": "/goal wait", "usage": "/goal wait PID [REASON]", "summary": "Park the goal until a process exits.", "takesText": true},
  {"id": "goalgate.goal.unwait", "method": "goalgate/goal/unwait", "slash": "/goal unwait", "usage": "/goal unwait", "summary": "End the goal's wait.", "takesText": false},
  {"id": "goalgate.goal.gate.add", "method": "goalgate/goal/gate/add", "slash": "/goal gate add", "usage": "/goal gate add [--timeout TIMEOUT] [--retries RETRIES] [--always] [--report REPORT] [--allow-existing] [--known-failure TEST] [--passes N] COMMAND", "summary": "Add a gate, or stage it for the next goal. The command reaches the shell as typed.", "takesText": true},
  {"id": "goalgate.goal.gate.list", "method": "goalgate/goal/gate/list", "slash": "/goal gate list", "usage": "/goal gate list", "summary": "List the gates.", "takesText": false},
  {"id": "goalgate.goal.gate.remove", "method": "goalgate/goal/gate/remove", "slash": "/goal gate remove", "usage": "/goal gate remove N", "summary": "Remove a gate by its number in the list.", "takesText": true},
  {"id": "goalgate.goal.gate.clear", "method": "goalgate/goal/gate/clear", "slash": "/goal gate clear", "usage": "/goal gate clear", "summary": "Remove every gate.", "takesText": false},
  {"id": "goalgate.goal.gate.run", "method": "goalgate/goal/gate/run", "slash": "/goal gate run", "usage": "/goal gate run", "summary": "Run the gates now, or when the running turn ends. It spends no retry.", "takesText": false},
  {"id": "goalgate.goal.protect.add", "method": "goalgate/goal/protect/add", "slash": "/goal protect", "usage": "/goal protect [--allow-new] GLOB", "summary": "Protect the files that match, by gitignore's rules. `--allow-new` lets the worker add tests there.", "takesText": true},
  {"id": "goalgate.goal.protect.list", "method": "goalgate/goal/protect/list", "slash": "/goal protect list", "usage": "/goal protect list", "summary": "List the protected globs, and the files that differ.", "takesText": false},
  {"id": "goalgate.goal.protect.remove", "method": "goalgate/goal/protect/remove", "slash": "/goal protect remove", "usage": "/goal protect remove N", "summary": "Stop protecting a glob, by its number in the list.", "takesText": true},
  {"id": "goalgate.goal.protect.restore", "method": "goalgate/goal/protect/restore", "slash": "/goal protect restore", "usage": "/goal protect restore", "summary": "Put the protected files back as they were, after a checkpoint.", "takesText": false},
  {"id": "goalgate.goal.protect.accept", "method": "goalgate/goal/protect/accept", "slash": "/goal protect accept", "usage": "/goal protect accept", "summary": "Keep your own changes to protected files, or if there are none, all that differs.", "takesText": false},
  {"id": "goalgate.goal.doubt.accept", "method": "goalgate/goal/doubt/accept", "slash": "/goal doubt accept", "usage": "/goal doubt accept [DOUBT]", "summary": "Excuse a doubt by its id, or all that are open.", "takesText": true},
  {"id": "goalgate.goal.doubt.list", "method": "goalgate/goal/doubt/list", "slash": "/goal doubt list", "usage": "/goal doubt list", "summary": "List the doubts and notes, with their evidence.", "takesText": false},
  {"id": "goalgate.goal.exam.show", "method": "goalgate/goal/exam/show", "slash": "/goal exam show", "usage": "/goal exam show", "summary": "Show the exam's command, its files and its last output.", "takesText": false},
  {"id": "goalgate.goal.exam.drop", "method": "goalgate/goal/exam/drop", "slash": "/goal exam drop", "usage": "/goal exam drop", "summary": "Go on without the exam.", "takesText": false},
  {"id": "goalgate.goal.exam.adopt", "method": "goalgate/goal/exam/adopt", "slash": "/goal exam adopt", "usage": "/goal exam adopt", "summary": "Put the exam's files into the workspace, and make it a gate that the worker sees.", "takesText": false},
  {"id": "goalgate.goal.budget.set", "method": "goalgate/goal/budget/set", "slash": "/goal budget", "usage": "/goal budget [--max-tokens N] [--max-cost DOLLARS] [--max-time DURATION]", "summary": "Show or set the goal's limits, or stage them for the next goal. They are totals.", "takesText": false},
  {"id": "goalgate.goal.budget.clear", "method": "goalgate/goal/budget/clear", "slash": "/goal budget clear", "usage": "/goal budget clear", "summary": "Remove the limits on tokens, cost and time.", "takesText": false},
  {"id": "goalgate.goal.diff", "method": "goalgate/goal/diff", "slash": "/goal diff", "usage": "/goal diff [N]", "summary": "Show all that has changed since the goal began, or the changes that led to checkpoint N.", "takesText": true},
  {"id": "goalgate.goal.rewind", "method": "goalgate/goal/rewind", "slash": "/goal rewind", "usage": "/goal rewind [--undo] [--force] [N]", "summary": "Put the workspace back to checkpoint N, after saving the present. Without N, list the checkpoints.", "takesText": true},
  {"id": "goalgate.goal.report", "method": "goalgate/goal/report", "slash": "/goal report", "usage": "/goal report [--json]", "summary": "Write the goal's report, in Markdown or JSON.", "takesText": false},
  {"id": "goalgate.goal.notify", "method": "goalgate/goal/notify", "slash": "/goal notify", "usage": "/goal notify [TARGETS]", "summary": "Send the goal's end to these channels, or with `local` to none. Alone, it says what was sent.", "takesText": true},
  {"id": "goalgate.steer", "method": "goalgate/steer", "slash": "/steer", "usage": "/steer TEXT", "summary": "Tell the goal's worker something at its next model call. The judge sees it as part of the goal.", "takesText": true},
  {"id": "goalgate.subgoal.add", "method": "goalgate/subgoal/add", "slash": "/subgoal", "usage": "/subgoal TEXT", "summary": "Add a criterion to the goal. `/subgoal -- TEXT` takes any text.", "takesText": true},
  {"id": "goalgate.subgoal.list", "method": "goalgate/subgoal/list", "slash": "/subgoal", "usage": "/subgoal", "summary": "List the subgoals.", "takesText": false},
  {"id": "goalgate.subgoal.remove", "method": "goalgate/subgoal/remove", "slash": "/subgoal remove", "usage": "/subgoal remove N", "summary": "Remove a subgoal by its number in the list.", "takesText": true},
  {"id": "goalgate.subgoal.clear", "method": "goalgate/subgoal/clear", "slash": "/subgoal clear", "usage": "/subgoal clear", "summary": "Remove every subgoal.", "takesText": false},
  {"id": "goalgate.goals.add", "method": "goalgate/goals/add", "slash": "/goals add", "usage": "/goals add [--gate \"CMD\"] [--after NAME] [--protect PROTECT] [--mode MODE] [--effort EFFORT] [--notify NOTIFY] [--trust] [--allow-new] [--no-baseline] [--allow-existing] [--known-failure TEST] [--passes N] [--name NAME] [--include-changes] [--setup \"CMD\"] [--strict] [--examine] [--mutate TIME] [--hidden-gate \"CMD\"] [--hidden-files SRC[:DEST]] [--attempts N] [--metric \"CMD\"] [--minimize] [--maximize] [--target VALUE|PERCENT%] [--attempt-model MODEL] [--metric-timeout DURATION] [--max-turns MAX_TURNS] [--max-tokens MAX_TOKENS] [--max-cost MAX_COST] [--max-time MAX_TIME] TEXT", "summary": "Queue a goal, to run in a worktree of its own. It starts nothing.", "takesText": true},
  {"id": "goalgate.goals.run", "method": "goalgate/goals/run", "slash": "/goals run", "usage": "/goals run [--jobs N] [--notify TARGETS] [--mode MODE] [--max-cost DOLLARS] [NAME]", "summary": "Run the queue, or one goal of it. Goals that were interrupted or answered carry on.", "takesText": true},
  {"id": "goalgate.goals.step", "method": "goalgate/goals/step", "slash": "/goals step", "usage": "/goals step", "summary": "Take one turn of this client's run of the queue. Keep as many going as its `steps` says.", "takesText": false},
  {"id": "goalgate.goals.stop", "method": "goalgate/goals/stop", "slash": "/goals stop", "usage": "/goals stop [NAME]", "summary": "Stop the project's queue, or one goal of it. What was running pauses.", "takesText": true},
  {"id": "goalgate.goals.start", "method": "goalgate/goals/start", "slash": "/goals start", "usage": "/goals start TEXT", "summary": "Set a goal in a new worktree and session, and take no turn. `goal step` in that session takes one.", "takesText": true},
  {"id": "goalgate.goals.list", "method": "goalgate/goals/list", "slash": "/goals list", "usage": "/goals list [--all]", "summary": "List the project's goals, with those that need you first.", "takesText": false},
  {"id": "goalgate.goals.show", "method": "goalgate/goals/show", "slash": "/goals show", "usage": "/goals show NAME", "summary": "Show a goal with its criteria, gates and branch.", "takesText": true},
  {"id": "goalgate.goals.diff", "method": "goalgate/goals/diff", "slash": "/goals diff", "usage": "/goals diff NAME", "summary": "Show what a goal has changed.", "takesText": true},
  {"id": "goalgate.goals.report", "method": "goalgate/goals/report", "slash": "/goals report", "usage": "/goals report [--json] NAME", "summary": "Write a goal's report, in Markdown or JSON.", "takesText": true},
  {"id": "goalgate.goals.reply", "method": "goalgate/goals/reply", "slash": "/goals reply", "usage": "/goals reply NAME TEXT", "summary": "Answer a goal's question, or tell its worker what to change. The queue then carries on with it.", "takesText": true},
  {"id": "goalgate.goals.resume", "method": "goalgate/goals/resume", "slash": "/goals resume", "usage": "/goals resume [--max-tokens N] [--max-cost DOLLARS] [--max-time DURATION] NAME", "summary": "Have the queue carry on with a goal that is paused or stale, with new turns and retries.", "takesText": true},
  {"id": "goalgate.goals.choose", "method": "goalgate/goals/choose", "slash": "/goals choose", "usage": "/goals choose NAME [ATTEMPT]", "summary": "Choose another attempt that is done, by its name or number. Its branch becomes the goal's.", "takesText": true},
  {"id": "goalgate.goals.accept", "method": "goalgate/goals/accept", "slash": "/goals accept", "usage": "/goals accept NAME [DOUBT]", "summary": "Excuse a goal's doubt, or all that are open. With none, keep its changes to protected files.", "takesText": true},
  {"id": "goalgate.goals.exam", "method": "goalgate/goals/exam", "slash": "/goals exam", "usage": "/goals exam [--drop] [--adopt] NAME", "summary": "Show a goal's exam, or drop or adopt it.", "takesText": true},
  {"id": "goalgate.goals.land", "method": "goalgate/goals/land", "slash": "/goals land", "usage": "/goals land [--force] [--setup \"CMD\"] NAME", "summary": "Rebase a goal onto your branch in another folder, run the gates there, and then fast-forward.", "takesText": true},
  {"id": "goalgate.goals.rework", "method": "goalgate/goals/rework", "slash": "/goals rework", "usage": "/goals rework NAME", "summary": "Queue a goal again on the tip of your branch, with its work and with what stopped its landing.", "takesText": true},
  {"id": "goalgate.goals.drop", "method": "goalgate/goals/drop", "slash": "/goals drop", "usage": "/goals drop NAME", "summary": "Free a goal's worktree and branch. Work that is not landed stays under a ref.", "takesText": true},
  {"id": "goalgate.heartbeat.every", "method": "goalgate/heartbeat/every", "slash": "/heartbeat every", "usage": "/heartbeat every INTERVAL [--if \"COMMAND\"] PROMPT", "summary": "Give the worker a recurring instruction. With `--if`, only when that command's output has changed.", "takesText": true},
  {"id": "goalgate.heartbeat.status", "method": "goalgate/heartbeat/status", "slash": "/heartbeat status", "usage": "/heartbeat status", "summary": "Show the heartbeat, and the time to the next.", "takesText": false},
  {"id": "goalgate.heartbeat.pause", "method": "goalgate/heartbeat/pause", "slash": "/heartbeat pause", "usage": "/heartbeat pause", "summary": "Pause the heartbeat.", "takesText": false},
  {"id": "goalgate.heartbeat.resume", "method": "goalgate/heartbeat/resume", "slash": "/heartbeat resume", "usage": "/heartbeat resume", "summary": "Start the heartbeat again, with a whole new interval.", "takesText": false},
  {"id": "goalgate.heartbeat.clear", "method": "goalgate/heartbeat/clear", "slash": "/heartbeat clear", "usage": "/heartbeat clear", "summary": "Remove the heartbeat.", "takesText": false},
  {"id": "goalgate.jobs.list", "method": "goalgate/jobs/list", "slash": "/jobs list", "usage": "/jobs list", "summary": "List the background jobs.", "takesText": false},
  {"id": "goalgate.jobs.log", "method": "goalgate/jobs/log", "slash": "/jobs log", "usage": "/jobs log ID", "summary": "Show the end of a job's output.", "takesText": true},
  {"id": "goalgate.jobs.wait", "method": "goalgate/jobs/wait", "slash": "/jobs wait", "usage": "/jobs wait ID", "summary": "Wait for a job to end.", "takesText": true},
  {"id": "goalgate.jobs.kill", "method": "goalgate/jobs/kill", "slash": "/jobs kill", "usage": "/jobs kill ID", "summary": "Kill a job, with its children.", "takesText": true},
  {"id": "goalgate.detach", "method": "goalgate/detach", "slash": "/detach", "usage": "/detach", "summary": "Let the goal and the heartbeat go on after you leave.", "takesText": false},
  {"id": "goalgate.attach", "method": "goalgate/attach", "slash": "/attach", "usage": "/attach", "summary": "Take back `/detach`.", "takesText": false},
  {"id": "goalgate.cron.add", "method": "goalgate/cron/add", "slash": "/cron add", "usage": "/cron add SCHEDULE [--name NAME] [--deliver TARGETS] [--tz ZONE] [--repeat N] [--goal] [--protect GLOB] [--model MODEL] [--effort LEVEL] [--mode MODE] [--if \"COMMAND\"] [--gate \"CMD\"] [--no-baseline] [--worktree] [--setup \"CMD\"] [--allow-existing] [--known-failure TEST] [--passes N] [--strict] [--examine] [--mutate TIME] [--hidden-gate \"CMD\"] [--hidden-files SRC[:DEST]] [--attempts N] [--metric \"CMD\"] [--minimize] [--maximize] [--target VALUE|PERCENT%] [--attempt-model MODEL] [--metric-timeout DURATION] [--max-turns N] [--max-tokens N] [--max-cost DOLLARS] [--max-time DURATION] PROMPT", "summary": "Run a prompt on a schedule, in a fresh session each time.", "takesText": true},
  {"id": "goalgate.cron.next", "method": "goalgate/cron/next", "slash": "/cron next", "usage": "/cron next [--tz ZONE] [--after ISO] [--count N] SCHEDULE", "summary": "Print when a schedule would fire.", "takesText": true},
  {"id": "goalgate.cron.list", "method": "goalgate/cron/list", "slash": "/cron list", "usage": "/cron list", "summary": "List the scheduled jobs.", "takesText": false},
  {"id": "goalgate.cron.show", "method": "goalgate/cron/show", "slash": "/cron show", "usage": "/cron show NAME", "summary": "Show a job with its last runs and deliveries.", "takesText": true},
  {"id": "goalgate.cron.edit", "method": "goalgate/cron/edit", "slash": "/cron edit", "usage": "/cron edit [--schedule \"SCHEDULE\"] [--prompt \"PROMPT\"] [--deliver TARGETS] [--tz ZONE] [--repeat N] [--goal] [--protect GLOB] [--model MODEL] [--effort LEVEL] [--mode MODE] [--if \"COMMAND\"] [--gate \"CMD\"] [--no-baseline] [--worktree] [--setup \"CMD\"] [--allow-existing] [--known-failure TEST] [--passes N] [--strict] [--examine] [--mutate TIME] [--hidden-gate \"CMD\"] [--hidden-files SRC[:DEST]] [--attempts N] [--metric \"CMD\"] [--minimize] [--maximize] [--target VALUE|PERCENT%] [--attempt-model MODEL] [--metric-timeout DURATION] [--max-turns N] [--max-tokens N] [--max-cost DOLLARS] [--max-time DURATION] [--unset OPTION] NAME", "summary": "Change what is given, from the next run on.", "takesText": true},
  {"id": "goalgate.cron.run", "method": "goalgate/cron/run", "slash": "/cron run", "usage": "/cron run [--deliver TARGETS] NAME", "summary": "Run a job now, and wait for its end and each first delivery.", "takesText": true},
  {"id": "goalgate.cron.pause", "method": "goalgate/cron/pause", "slash": "/cron pause", "usage": "/cron pause NAME", "summary": "Start no more runs of a job.", "takesText": true},
  {"id": "goalgate.cron.resume", "method": "goalgate/cron/resume", "slash": "/cron resume", "usage": "/cron resume NAME", "summary": "Start a job again, from its next time.", "takesText": true},
  {"id": "goalgate.cron.remove", "method": "goalgate/cron/remove", "slash": "/cron remove", "usage": "/cron remove NAME", "summary": "Remove a job, and stop its run. Its saved output stays.", "takesText": true},
  {"id": "goalgate.cron.review", "method": "goalgate/cron/review", "slash": "/cron review", "usage": "/cron review", "summary": "Show who receives what and how often, and flag the noise.", "takesText": false},
  {"id": "goalgate.cron.doctor", "method": "goalgate/cron/doctor", "slash": "/cron doctor", "usage": "/cron doctor", "summary": "Find jobs that fail unseen.", "takesText": false},
  {"id": "goalgate.stop", "method": "goalgate/stop", "slash": "/stop", "usage": "/stop", "summary": "Cancel the running turn, gate or judge call, and pause the goal.", "takesText": false},
  {"id": "goalgate.mode", "method": "goalgate/mode", "slash": "/mode", "usage": "/mode [ask|edits|auto]", "summary": "Show or set what needs your approval.", "takesText": true},
  {"id": "goalgate.model", "method": "goalgate/model", "slash": "/model", "usage": "/model [MODEL]", "summary": "Show the worker's model, or choose another for this session's next turns.", "takesText": true},
  {"id": "goalgate.effort", "method": "goalgate/effort", "slash": "/effort", "usage": "/effort [LEVEL]", "summary": "Show or set how hard the model thinks in this session. `default` goes back to the settings.", "takesText": true},
  {"id": "goalgate.approve", "method": "goalgate/approve", "slash": "/approve", "usage": "/approve [always]", "summary": "Allow what the worker asked for. `always` remembers this command or path in this workspace.", "takesText": true},
  {"id": "goalgate.deny", "method": "goalgate/deny", "slash": "/deny", "usage": "/deny [REASON]", "summary": "Refuse what the worker asked for. The worker is told the reason.", "takesText": true},
  {"id": "goalgate.handoff", "method": "goalgate/handoff", "slash": "/handoff", "usage": "/handoff MODEL", "summary": "Move the session, with its context, to another model when this turn ends. The judge stays.", "takesText": true},
  {"id": "goalgate.compact", "method": "goalgate/compact", "slash": "/compact", "usage": "/compact [FOCUS]", "summary": "Summarise the older messages now, to make room.", "takesText": true},
  {"id": "goalgate.refine.start", "method": "goalgate/refine/start", "slash": "/refine", "usage": "/refine [FOCUS]", "summary": "Review the conversation in the background, and save what is worth keeping as memory or skills.", "takesText": true},
  {"id": "goalgate.refine.undo", "method": "goalgate/refine/undo", "slash": "/refine undo", "usage": "/refine undo", "summary": "Take back what this session's last review saved.", "takesText": false},
  {"id": "goalgate.memory.list", "method": "goalgate/memory/list", "slash": "/memory list", "usage": "/memory list", "summary": "Show what is remembered of you and of this workspace, and where.", "takesText": false},
  {"id": "goalgate.memory.remove", "method": "goalgate/memory/remove", "slash": "/memory remove", "usage": "/memory remove N", "summary": "Forget a fact, by its number in the list.", "takesText": true},
  {"id": "goalgate.skills.list", "method": "goalgate/skills/list", "slash": "/skills list", "usage": "/skills list", "summary": "List the skills, and any that are broken.", "takesText": false},
  {"id": "goalgate.skills.show", "method": "goalgate/skills/show", "slash": "/skills show", "usage": "/skills show NAME", "summary": "Show a skill.", "takesText": true},
  {"id": "goalgate.skills.remove", "method": "goalgate/skills/remove", "slash": "/skills remove", "usage": "/skills remove NAME", "summary": "Move a skill's folder to `removed-skills` in the home.", "takesText": true},
  {"id": "goalgate.sessions.list", "method": "goalgate/sessions/list", "slash": "/sessions", "usage": "/sessions [WORDS]", "summary": "List this workspace's sessions, or those whose text has these words.", "takesText": true},
  {"id": "goalgate.sessions.rename", "method": "goalgate/sessions/rename", "slash": "/sessions rename", "usage": "/sessions rename [--id ID] TITLE", "summary": "Give this session a title.", "takesText": true},
  {"id": "goalgate.sessions.export", "method": "goalgate/sessions/export", "slash": "/sessions export", "usage": "/sessions export [--to FILE] [ID]", "summary": "Write this session, or another, as Markdown.", "takesText": true},
  {"id": "goalgate.sessions.delete", "method": "goalgate/sessions/delete", "slash": "/sessions delete", "usage": "/sessions delete ID", "summary": "Delete a session for good.", "takesText": true},
  {"id": "goalgate.resume", "method": "goalgate/resume", "slash": "/resume", "usage": "/resume [ID]", "summary": "Leave this session for another of this workspace.", "takesText": true},
  {"id": "goalgate.new", "method": "goalgate/new", "slash": "/new", "usage": "/new", "summary": "Leave this session for a new one.", "takesText": false},
  {"id": "goalgate.usage", "method": "goalgate/usage", "slash": "/usage", "usage": "/usage", "summary": "Show the tokens and cost of the session by role, of its goal, and of today.", "takesText": false},
  {"id": "goalgate.help", "method": "goalgate/help", "slash": "/help", "usage": "/help", "summary": "List the commands.", "takesText": false},
] as const;

export const SUGGESTED_MODELS = [
  {"label": "Anthropic", "model": "anthropic/claude-sonnet-5-5", "key": "ANTHROPIC_API_KEY"},
  {"label": "OpenAI", "model": "openai/gpt-6.2-sol", "key": "OPENAI_API_KEY"},
  {"label": "OpenRouter", "model": "openrouter/anthropic/claude-sonnet-5.5", "key": "OPENROUTER_API_KEY"},
  {"label": "Ollama", "model": "ollama/qwen3-coder", "key": null},
] as const;

export const EVENTS_NOTIFICATION = "goalgate/events";

export const SAVE_REQUEST = "goalgate/editor/save";

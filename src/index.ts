export { CommandExecutor } from "./agents/command.js";
export { OpenAICompatibleExecutor } from "./agents/endpoint/executor.js";
export type {
  AgentEnd,
  AgentEvent,
  AgentExecutor,
  AgentRequest,
  AgentResult,
  AgentUsage,
  Capabilities,
  Conversation,
} from "./agents/executor.js";
export { createExecutorRegistry, ExecutorRegistry } from "./agents/registry.js";
export { type Acceptance, acceptanceSchema } from "./api/acceptance.js";
export type { ActionName, CrewApi, Input, Output } from "./api/actions.js";
export { connectBoard } from "./api/client.js";
export { ApiError } from "./api/errors.js";
export type { Project } from "./api/project.js";
export type { Receipt, Session, Usage } from "./api/session.js";
export type { Task, TaskEvent } from "./api/task.js";
export { type CustomStepKind, createEngine, type Engine, type EngineOptions, type TaskState } from "./app/engine.js";
export type { SettingsInput } from "./settings/schema.js";
export { readRunState } from "./standalone/board.js";
export { RUNTIME_API_VERSION, type RuntimeConfig, validateRuntimeConfig } from "./standalone/config.js";
export type { RoleEvent, RunEvent, RunSpan } from "./standalone/events.js";
export type { RuntimeContext } from "./standalone/request.js";
export { type RunOptions, runCoreWorkflow } from "./standalone/run.js";
export type { RunState } from "./standalone/state.js";
export { askForValue, askForVerdict } from "./step-kit/asking.js";
export type { Outcome, StepContext } from "./step-kit/context.js";
export { composePrompt } from "./step-kit/prompt.js";
export { readOnly } from "./step-kit/restore.js";
export { openCandidate } from "./step-kit/worktree.js";
export { CrewError } from "./system/errors.js";
export type { TranscriptEntry } from "./task/transcript.js";
export type { WorkflowDefinition } from "./workflow/definition.js";

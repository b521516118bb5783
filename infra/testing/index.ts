export type { Manifest } from "../../shared/engine/commands/render.ts";
export type { Change, RunResult } from "../../shared/events/result.ts";
export type { PendingDeletion } from "../../shared/record/pending.ts";
export { type ClusterOptions, startCluster, type TestCluster } from "./cluster.ts";
export type { Scenario, SweepOptions, SweepReport } from "./crash-sweep.ts";
export { assertIdempotent } from "./idempotent.ts";
export { manifest, render, type Rendered, type RenderOptions, type Sample } from "./render.ts";
export { checkRoundTrip, type RoundTripOptions } from "./round-trip.ts";
export type { Release, Sandbox, SettleOptions } from "./sandbox.ts";

import type { Context } from "../../api/context.ts";
import { TerminalError } from "../../api/errors.ts";
import { messageOf } from "../../kube/errors.ts";
import type { AnyObject, KubeObject } from "../../kube/object.ts";
import { omitKeys } from "../../record/names.ts";
import { Calls } from "./calls.ts";
import { contextOf } from "./context.ts";
import { isOursToWrite } from "../dependents/content.ts";
import type { Parts } from "./effects.ts";
import { IntentLog } from "../primary/intents.ts";
import type { Run } from "./run.ts";
import { statusOf } from "../primary/status.ts";
import { toolsOf } from "./tools.ts";

/** A run together with what the author's code is handed. */
export interface Session extends Parts {
  ctx: Context;
  /** The author's own copy, checked against the schema and free of our records. */
  primary(): KubeObject;
}

export function openSession(run: Run): Session {
  const parts = { run, calls: new Calls(run), intents: new IntentLog(run), tools: toolsOf(run) };
  const read = run.primary as AnyObject;

  function primary(): KubeObject {
    const { managedFields: _fields, annotations, ...metadata } = read.metadata;
    const { opless: _records, ...status } = statusOf(read);
    try {
      const copy = structuredClone({
        ...read,
        metadata: { ...metadata, annotations: omitKeys(annotations, isOursToWrite) },
        ...(read.status !== undefined && { status }),
      });
      return run.reconciler.for.parse?.(copy) ?? copy;
    } catch (cause) {
      const tooDeep = cause instanceof RangeError && "It is nested too deep to be read. Flatten its spec.";
      throw new TerminalError(tooDeep || messageOf(cause), { reason: "InvalidSpec", cause });
    }
  }
  return { ...parts, ctx: contextOf(parts), primary };
}

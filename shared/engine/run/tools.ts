import type { ReadOptions } from "../../api/context.ts";
import { type Kind, type Ref } from "../../kube/object.ts";
import type { Logger } from "../../telemetry/log.ts";
import { type Tools } from "../externals/external.ts";
import { getInput } from "../inventory/lookups.ts";
import type { Run } from "./run.ts";

function maskedLogger(run: Run): Logger {
  const { reconciler, namespace, name } = run.trigger;
  const wrap = (log: Logger): Logger =>
    new Proxy(log, {
      get(target, key) {
        const member: unknown = Reflect.get(target, key);
        if (typeof member !== "function") return member;
        return (...parts: unknown[]) => {
          const result: unknown = member.apply(target, run.secrets.hideIn(parts));
          return key === "child" ? wrap(result as Logger) : result;
        };
      },
    });
  return wrap(run.environment.log.child({ reconciler, namespace, name }));
}

/** What an external resource's methods get. They also run during cleanup, after `ctx` has closed. */
export function toolsOf(run: Run): Tools {
  let log: Logger | undefined;
  return {
    get: (async (kind: Kind, ref: Ref, options?: ReadOptions) =>
      getInput(run, run.root, kind, ref, options)) as Tools["get"],
    signal: run.stop.signal,
    get log() {
      return (log ??= maskedLogger(run));
    },
  };
}

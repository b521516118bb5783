import type { Handler } from "../../shared/events/result.ts";
import { triggerKey } from "../../shared/events/trigger.ts";
import type { Kube } from "../../shared/kube/client.ts";
import { messageOf, OplessError } from "../../shared/kube/errors.ts";
import { acquireLease } from "../../shared/kube/lease.ts";
import { hexDigest } from "../../shared/record/hash.ts";

/** Long enough to outwait a replica that died holding the Lease. After that, the sender tries again. */
const patienceMs = 45_000;

/** HTTP delivery excludes nothing, so replicas take a Lease per object, all in one namespace. */
export function exclusive(handle: Handler, kube: Kube, namespace: string, seconds?: number): Handler {
  return async (trigger, options = {}) => {
    const key = triggerKey(trigger);
    const outer = options.signal ? [options.signal] : [];
    const patience = AbortSignal.timeout(patienceMs);
    const lease = await acquireLease(
      kube,
      { namespace, name: `opless-${hexDigest(key)}` },
      {
        seconds,
        pollMs: 500,
        signal: AbortSignal.any([patience, ...outer]),
        onTaken: () => options.onStall?.(),
      },
    ).catch((cause) => {
      const why = patience.aborted ? "Another replica still holds it." : messageOf(cause);
      throw new OplessError(`Cannot take the Lease for ${key} in namespace ${namespace}. ${why}`, { cause });
    });
    try {
      return await handle(trigger, { ...options, signal: AbortSignal.any([lease.lost, ...outer]) });
    } finally {
      await lease.remove();
    }
  };
}

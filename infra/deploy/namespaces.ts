import type { Reconciler } from "../../shared/api/reconciler.ts";
import type { Declarations } from "../../shared/record/declarations.ts";

// The namespaces that are chosen at installation. A reconciler that names its own keeps those.

export function installedNamespaces(): string[] | undefined {
  return process.env.OPLESS_NAMESPACES?.match(/[^,\s]+/g) ?? undefined;
}

export const declaredIn = (declared: Declarations, namespaces: string[] | undefined): Declarations => ({
  ...declared,
  namespaces: declared.namespaces ?? namespaces,
});

export function reconcilerIn(reconciler: Reconciler, namespaces: string[] | undefined): Reconciler {
  if (!namespaces) return reconciler;
  const { declared, spawn } = reconciler;
  return {
    ...reconciler,
    declared: declaredIn(declared, namespaces),
    spawn:
      spawn &&
      ((primary) => {
        const spawned = spawn(primary);
        return spawned && reconcilerIn(spawned, namespaces);
      }),
  };
}

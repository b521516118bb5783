import type { Kube } from "../../shared/kube/client.ts";
import type { ServedKind } from "../../shared/kube/discovery.ts";
import { OplessError } from "../../shared/kube/errors.ts";
import { kindId } from "../../shared/kube/object.ts";
import { contentRules } from "../../shared/record/secrets.ts";
import { isNamed, noSuchObject, parseObjectName } from "./names.ts";

/** The object that `KIND/NAME` names, among the kinds that the cluster serves. */
export async function findObject(kube: Kube, served: ServedKind[], text: string, namespace = kube.namespace) {
  const { kind: word, name } = parseObjectName(text);
  const named = served.filter((each) => isNamed({ ...each, definition: each }, word));
  const [kind] = named;
  if (!kind) {
    throw new OplessError(
      `The cluster has no kind "${word}". Check the spelling, or install its CRD with "opless install".`,
    );
  }
  const ref = { name, namespace: kind.namespaced ? namespace : undefined };
  const object = await kube.get(kind, ref, { metadataOnly: contentRules(kind).confidential });
  if (!object) {
    const namesakes = [...new Set(named.map(kindId))].slice(1);
    throw noSuchObject(
      text,
      ref.namespace,
      namesakes.length > 0 ? ` Did you mean ${namesakes.join(" or ")}?` : "",
    );
  }
  return { kind, object };
}

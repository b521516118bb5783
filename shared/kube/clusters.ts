import { BreakerTransport } from "./breaker.ts";
import { Kube } from "./client.ts";
import {
  ClusterConfigError,
  ClusterGoneError,
  type ClusterSource,
  readContext,
  secretKind,
} from "./cluster-sources.ts";
import { connectionFrom } from "./connection.ts";
import { describe } from "./object.ts";

export { ClusterConfigError, ClusterGoneError, secretKind };

/** Another cluster, named by the object in this one that says how to reach it. */
export interface ClusterRef {
  /** `Secret`, the default, or the kind of one of the `sources` that `clusters` declares. */
  kind?: string;
  name: string;
  namespace?: string;
}

/** Holds a reference and never an address: ids are stored where a primary's editors can change them. */
export const clusterId = ({ kind = "Secret", namespace, name }: ClusterRef): string =>
  `${kind}:${namespace}:${name}`;

export function parseClusterId(id: string): Required<ClusterRef> | undefined {
  const [, kind, namespace = "", name = ""] = /^(\w+):([^:/]+):([^:/]+)$/.exec(id) ?? [];
  return kind ? { kind, namespace, name } : undefined;
}

const credentialsLifeMs = 5000;
/** A cluster that is down may be about to be removed or given another address. */
const lifeWhileDownMs = 200;
const remoteSilenceMs = 35_000;

/** Clients for the home cluster and for others, whose credentials are read again every few seconds. */
export class Clusters {
  readonly home: Kube;
  readonly #lookups = new Map<string, { kube: Promise<Kube>; at: number }>();
  readonly #clients = new Map<string, { kube: Kube; settings: string }>();
  #sources: ClusterSource[] = [];

  constructor(home: Kube) {
    this.home = home;
  }

  /** Sets the sources of credentials. Pass what code declares, never what a record holds: that can be edited. */
  declare(declarations: { clusters?: { sources?: ClusterSource[] } }[]): void {
    this.#sources = declarations.flatMap(({ clusters }) => clusters?.sources ?? []);
  }

  /** The same client is returned for as long as the credentials stay the same. */
  get(id: string | undefined): Kube | Promise<Kube> {
    if (id === undefined) return this.home;
    const cached = this.#lookups.get(id);
    const down = (this.#clients.get(id)?.kube.transport as BreakerTransport | undefined)?.outage;
    if (cached && Date.now() - cached.at < (down ? lifeWhileDownMs : credentialsLifeMs)) return cached.kube;
    const kube = this.#connect(id);
    this.#lookups.set(id, { kube, at: Date.now() });
    kube.catch(() => this.#lookups.delete(id));
    return kube;
  }

  /** Has the next `get` read the credentials again, and so find out if they have been taken away. */
  forget(id: string): void {
    this.#lookups.delete(id);
  }

  /** Closes the clients of the other clusters. */
  close(): void {
    for (const { kube } of this.#clients.values()) kube.close();
  }

  async #connect(id: string): Promise<Kube> {
    const ref = parseClusterId(id);
    if (!ref) throw new ClusterGoneError(`"${id}" does not name a cluster.`);
    const title = describe(ref, ref);
    const source = this.#sources.find(({ kind }) => kind.kind === ref.kind);
    if (!source && ref.kind !== "Secret") {
      throw new ClusterConfigError(
        `${title} is not of a kind that is declared to name clusters. Add that kind to "clusters: { sources }".`,
      );
    }
    const context = await readContext(this.home, source, ref);
    const settings = JSON.stringify(context);
    const connection = await connectionFrom(() => context).catch((cause) => {
      throw new ClusterConfigError(`The address in ${title} is not a URL. Correct it.`, { cause });
    });
    // Another lookup may have ended meanwhile, and two clients would not share what they know of an outage.
    const known = this.#clients.get(id);
    if (known?.settings === settings) return known.kube;
    const kube = new Kube(connection, { silenceMs: remoteSilenceMs }, BreakerTransport);
    this.#clients.set(id, { kube, settings });
    return kube;
  }
}

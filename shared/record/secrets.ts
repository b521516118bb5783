import { isUtf8 } from "node:buffer";
import { isMap, type JsonMap } from "../kube/json.ts";
import { isSecret, type KindInfo, type KubeObject, type ObjectMeta } from "../kube/object.ts";
import { digest } from "./hash.ts";
import { fieldManager } from "./names.ts";
import { readRecord, reconcilersRecordedOn } from "./record.ts";

// Every way in which a Secret is treated differently. Its values must not reach a hash, a report or the watcher.

export const masked = "***";

interface Body extends JsonMap {
  metadata: Pick<ObjectMeta, "annotations">;
}

/** How the content of one kind is handled. */
interface ContentRules {
  /** Its content is fetched only where it is needed, and is compared by reading, as no hash covers it. */
  confidential: boolean;
  /** The values to mask in all that a run reports. */
  valuesOf(object: JsonMap): string[];
  /** What is wrong with desired content, where the server's own refusal would quote a secret value. */
  mistakeIn(content: Body): string | undefined;
  /** Desired content in the form in which it is applied. */
  normalize<T extends Body>(content: T): T;
  /** The part of desired content that a stamp may cover. */
  hashable(content: Body): unknown;
  /** One side of a change as a plan shows it. `before` is the other side, if this is the later one. */
  show(side: unknown, before?: unknown): unknown;
  /** What a fingerprint needs besides the fields that we own. */
  driftSignal(metadata: ObjectMeta): string | false;
  /** The version of an input, where it cannot come from the content. */
  inputVersion?(object: KubeObject): string;
}

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration";
const dataOf = (object: unknown): JsonMap => (isMap(object) && isMap(object.data) ? object.data : {});

const isBase64 = (text: string) => text.length % 4 === 0 && /^[A-Za-z0-9+/]*={0,2}$/.test(text);

const secret: ContentRules = {
  confidential: true,

  valuesOf: (object) =>
    Object.values(dataOf(object)).flatMap((value) => {
      if (typeof value !== "string") return [];
      const bytes = Buffer.from(value, "base64");
      // A binary value does not survive decoding, and is quoted as it is stored.
      return isUtf8(bytes) ? bytes.toString() : [bytes.toString(), value];
    }),

  mistakeIn(content) {
    const field = ["data", "stringData"].find((each) => content[each] != null && !isMap(content[each]));
    if (field) return `${field} is not a map. Give each value a key.`;
    const [nested] =
      Object.entries(content.stringData ?? {}).find(([, value]) => value instanceof Object) ?? [];
    if (nested) return `stringData.${nested} is not text. Use JSON.stringify, or give each value a key.`;
    const isEncoded = (value: unknown) => typeof value === "string" && isBase64(value.replace(/[\r\n]/g, ""));
    const [key] =
      Object.entries(dataOf(content)).find(([, value]) => value !== null && !isEncoded(value)) ?? [];
    return key && `data.${key} is not base64 text. Encode it, or put it in stringData.`;
  },

  // A key that is applied through stringData would stay behind when it is dropped.
  normalize(content) {
    const { stringData, ...rest } = content;
    if (!isMap(stringData)) return content;
    const encode = (text: unknown) => Buffer.from(String(text)).toString("base64");
    const encoded = Object.entries(stringData).map(([key, text]) => [key, encode(text)]);
    return { ...rest, data: { ...dataOf(rest), ...Object.fromEntries(encoded) } } as never;
  },

  hashable: (content) => ({
    ...content,
    data: Object.keys(dataOf(content)).sort(),
    // kubectl's last-applied annotation holds the values too.
    metadata: { ...content.metadata, annotations: Object.keys(content.metadata.annotations ?? {}).sort() },
  }),

  show(side, before) {
    if (!isMap(side)) return side;
    const previous = dataOf(before);
    const data = Object.entries(dataOf(side)).map(([key, value]) => [
      key,
      key in previous && previous[key] !== value ? `${masked} (changed)` : masked,
    ]);
    const metadata = structuredClone(side.metadata) as Body["metadata"] | undefined;
    if (metadata?.annotations?.[lastApplied]) metadata.annotations[lastApplied] = masked;
    return { ...side, metadata, data: data.length > 0 ? Object.fromEntries(data) : undefined };
  },

  // An edit through stringData leaves managedFields as it is.
  driftSignal: ({ resourceVersion }) => resourceVersion,

  inputVersion(object) {
    const { uid, resourceVersion, managedFields } = object.metadata;
    const names = reconcilersRecordedOn(object).sort();
    if (names.length === 0) return digest(uid, resourceVersion);
    // The resource version of a Secret that is also a primary moves with each record.
    return digest(
      uid,
      names.map((name) => readRecord({ name, ownStatus: false }, object).record?.seen),
      managedFields?.filter(({ manager }) => !manager?.startsWith(fieldManager(""))),
    );
  },
};

const plain: ContentRules = {
  confidential: false,
  valuesOf: () => [],
  mistakeIn: () => undefined,
  normalize: (content) => content,
  hashable: (content) => content,
  show: (side) => side,
  driftSignal: () => false,
};

export const contentRules = (kind: KindInfo): ContentRules => (isSecret(kind) ? secret : plain);

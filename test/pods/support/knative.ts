import { join } from "node:path";

export const knativeManifests = join(process.env.OPLESS_PUBLIC_FILES ?? "/nowhere", "knative-serving");

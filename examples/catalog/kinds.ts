import { field, kind, z } from "opless";

/** The group that the catalog's API serves. */
export const publicGroup = "catalog.example.opless.dev";
/** The group of the CRDs that hold its objects. */
export const storageGroup = "example.opless.dev";

const api = { group: publicGroup, version: "v1", categories: ["catalog"] } as const;
const parameters = z.looseObject({}).optional().describe("Passed to the broker as they are.");

export const ServiceBroker = kind({
  ...api,
  kind: "ServiceBroker",
  scope: "Cluster",
  spec: z.object({
    url: z.string().regex(/^https?:\/\/[^@?#]+$/),
    authSecret: z
      .object({ namespace: z.string(), name: z.string() })
      .optional()
      .describe("A Secret with the keys username and password."),
  }),
});

export const ServiceClass = kind({
  ...api,
  kind: "ServiceClass",
  scope: "Cluster",
  spec: z.object({
    brokerName: z.string(),
    externalID: z.string(),
    description: z.string(),
    plans: z.array(
      z.object({
        name: z.string(),
        externalID: z.string(),
        description: z.string(),
        bindable: z.boolean(),
        updatable: z.boolean().optional().describe("An instance on this plan may move to another."),
      }),
    ),
  }),
});

export const ServiceInstance = kind({
  ...api,
  kind: "ServiceInstance",
  spec: z.object({
    serviceClassName: z.string().min(1).check(field.immutable()),
    planName: z.string().min(1),
    parameters,
  }),
  status: z.object({
    offer: z
      .object({ brokerName: z.string(), serviceID: z.string(), planID: z.string() })
      .describe("Where the instance is. It is stored before the broker is asked for anything."),
    provisioned: z.int().describe("The last generation that the broker has carried out."),
    operation: z
      .object({
        id: z.string().optional(),
        generation: z.int(),
        planID: z.string().optional(),
        deleting: z.boolean().optional(),
      })
      .describe("What the broker is working on."),
    dashboardURL: z.string(),
  }),
});

export const ServiceInstanceCredential = kind({
  ...api,
  kind: "ServiceInstanceCredential",
  spec: z.object({
    instanceName: z.string().min(1).check(field.immutable()),
    secretName: z.string().min(1).optional().describe("The default is the credential's own name."),
    parameters,
  }),
  status: z.object({
    unboundFrom: z.string().describe("The uid of an instance that is being deleted, once it is unbound."),
  }),
});

export const kinds = [ServiceBroker, ServiceClass, ServiceInstance, ServiceInstanceCredential];

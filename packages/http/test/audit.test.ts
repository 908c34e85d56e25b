import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { Permission, ServiceSpec, SpecRegistry, Transactor } from "effect-spec-agents"
import { AgentStore } from "effect-spec-agents/agent"
import { AuditApi, SpecsApi } from "effect-spec-agents/http"
import { bearer, serve, using } from "./app.ts"

class Pay extends ServiceSpec<Pay>()("pay", { description: "Pay.", reads: { amount: Schema.Int } })
  .permissions(Permission.SignedIn)
  .service(() => Effect.void) {}

const permission = Permission.make(
  ({ principal, args }: Permission.CheckInput<{ ownerId?: string }>) =>
    principal.role === "staff" || args.ownerId === principal.id
)

const app = () =>
  serve(
    Layer.merge(SpecsApi.layer(SpecRegistry.make(Pay)), AuditApi.layer({ permission })).pipe(
      Layer.provide([AgentStore.layerMemory, bearer, Layer.provide(Pay.layer, Transactor.layerNone)])
    )
  )

it(
  "GET /audit pages and filters a tenant's records, newest first, for those whom the app permits",
  using(app, async ({ as }) => {
    const [ada, staff] = [as("ada", { tenantId: "north" }), as("sam", { tenantId: "north", role: "staff" })]
    for (const amount of [1, "many", 3]) await ada.post("/specs/pay", { amount })
    await staff.post("/specs/pay", { amount: 4 })
    await as("ada", { tenantId: "south" }).post("/specs/pay", { amount: 5 })
    const amounts = async (who, query: string) =>
      (await who.get(`/audit?${query}`)).body.items.map((item) => item.arguments.amount)

    expect((await staff.get("/audit?limit=1")).body).toMatchObject({
      totalPages: 4,
      items: [
        {
          ownerId: "sam",
          transport: "http",
          ipAddress: expect.stringContaining("127.0.0.1"),
          name: "pay",
          outcome: "ok"
        }
      ]
    })
    expect(await amounts(staff, "outcome=invalid_arguments&transport=http&since=2020-01-01T00:00:00Z")).toEqual([
      "many"
    ])
    expect(await amounts(staff, "until=2020-01-01T00:00:00Z")).toEqual([])
    expect(await amounts(ada, "ownerId=ada")).toEqual([3, "many", 1])
    const refusals = [
      ada.get("/audit"),
      as().get("/audit"),
      staff.get("/audit?tenantId=south"),
      staff.get("/audit?since=soon")
    ]
    expect((await Promise.all(refusals)).map(({ status }) => status)).toEqual([403, 401, 400, 400])
  })
)

import { expect, it } from "@effect/vitest"
import { Effect, Layer, Schema } from "effect"
import { HttpMiddleware, HttpRouter } from "effect/http"
import { IpNetwork } from "effect/net"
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

const app = (more = Layer.empty) =>
  serve(
    Layer.mergeAll(SpecsApi.layer(SpecRegistry.make(Pay)), AuditApi.layer({ permission }), more).pipe(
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

const behind = (network: string) =>
  HttpRouter.middleware(HttpMiddleware.xForwardedHeaders({ trustedProxies: [IpNetwork.fromStringUnsafe(network)] }), {
    global: true
  })

it.for([
  ["127.0.0.0/8", behind("127.0.0.0/8"), "198.51.100.7"],
  ["10.0.0.0/8", behind("10.0.0.0/8"), "127.0.0.1"],
  ["none", Layer.empty, "127.0.0.1"]
])("the recorded address is the forwarded one only behind a trusted proxy (%s)", ([, proxy, ipAddress]) =>
  using(
    () => app(proxy),
    async ({ as }) => {
      const staff = as("sam", { role: "staff" })
      await staff.call("POST", "/specs/pay", { amount: 1 }, { headers: { "x-forwarded-for": "198.51.100.7" } })
      expect((await staff.get("/audit")).body.items).toMatchObject([{ ipAddress }])
    }
  )()
)

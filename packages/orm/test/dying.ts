// Makes one call under an idempotency key, and dies where its arguments say.
import { Effect, Schema } from "effect"
import { Permission, PromiseMount, ServiceSpec, SpecRegistry } from "effect-spec-agents"
import { Store } from "effect-spec-agents/store"
import { orms } from "./orms.ts"

const [name, url, id, place] = process.argv.slice(2)
const orm = orms.find((orm) => orm.name === name)!
const mayDie = (here: string) => here === place && process.kill(process.pid, "SIGKILL")

class Credit extends ServiceSpec<Credit>()("credit", {
  description: "Adds one.",
  presenter: Schema.Struct({ credit: Schema.Int })
})
  .permissions(Permission.SignedIn)
  .service(() =>
    orm
      .use(async (db) => {
        const { credit } = await orm.account(db, id)
        await orm.transaction(db, async (tx) => void (await orm.setCredit(tx, id, credit + 1)))
        return { credit: credit + 1 }
      })
      .pipe(Effect.tap(Effect.sync(() => mayDie("after the write"))))
  ) {}

const app = PromiseMount.make(SpecRegistry.make(Credit), Store.layerPostgres({ url }))
const { credit } = await app.dispatch(Credit, {}, { principal: { id }, idempotencyKey: "once" })
mayDie("after the commit")
console.log(credit)
await app.dispose()

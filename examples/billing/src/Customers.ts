import { eq } from "drizzle-orm"
import { Schema } from "effect"
import { SelectorSpec, ServiceSpec, ServiceValidationError } from "effect-spec-agents"
import { IsStaff } from "./Access.ts"
import { customers, Db, Id } from "./Tables.ts"

const Customer = Schema.Struct({
  id: Schema.Int,
  name: Schema.String,
  email: Schema.String,
  phone: Schema.NullOr(Schema.String)
})

export class GetCustomer extends SelectorSpec<GetCustomer>()("get_customer", {
  kind: "one",
  description: "One customer.",
  route: { method: "GET", path: "/customers/:id" },
  reads: { id: Id },
  presenter: Customer
})
  .selector(({ id }) => Db.use((db) => db.query.customers.findFirst({ where: eq(customers.id, id) })))
  .permissions(IsStaff) {}

export class UpdateCustomer extends ServiceSpec<UpdateCustomer>()("update_customer", {
  description: "Change some of a customer's details. What is left out stays, and a phone of null removes it.",
  route: { method: "PATCH", path: "/customers/:id" },
  reads: {
    id: Id,
    name: Schema.optionalKey(Schema.NonEmptyString),
    email: Schema.optionalKey(Schema.String.check(Schema.isPattern(/^[^\s@]+@[^\s@]+$/))),
    phone: Schema.optionalKey(Schema.NullOr(Schema.NonEmptyString))
  },
  presenter: Customer
})
  .instance(({ id }) =>
    Db.use(async (db) => (await db.select().from(customers).where(eq(customers.id, id)).for("update"))[0])
  )
  .permissions(IsStaff)
  .subject("customer", ({ instance }) => instance.id)
  .validate(({ args }) =>
    Object.keys(args).every((key) => key === "id")
      ? ServiceValidationError.at([], "Give a name, an email or a phone.")
      : undefined
  )
  .preview()
  .service(({ args: { id, ...changes } }) =>
    Db.use(async (db) => (await db.update(customers).set(changes).where(eq(customers.id, id)).returning())[0]!)
  ) {}

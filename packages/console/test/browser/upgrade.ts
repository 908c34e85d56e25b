import { Effect, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { ServiceSpec } from "effect-spec-agents"
import { IsStaff, IsUserOrStaff } from "../../../../examples/airline/src/Access.ts"

const Member = Schema.Struct({ user_id: Schema.String, membership: Schema.String })
type Member = typeof Member.Type

/** A write with a preview, which the airline has none of. */
export class Upgrade extends ServiceSpec<Upgrade>()("upgrade", {
  description: "Make a customer a gold member.",
  reads: { user_id: Schema.String },
  presenter: Member
})
  .instance(({ user_id }) =>
    SqlClient.use((sql) =>
      Effect.map(sql<Member>`select * from users where user_id = ${user_id} for update`, ([row]) => row)
    )
  )
  .permissions(IsUserOrStaff)
  .approval({ by: IsStaff })
  .preview()
  .service(({ args }) =>
    SqlClient.use((sql) =>
      Effect.map(
        sql<Member>`update users set membership = 'gold' where user_id = ${args.user_id} returning *`,
        ([row]) => row!
      )
    )
  ) {}

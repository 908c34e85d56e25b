import { Effect, Schema } from "effect"
import { SqlClient } from "effect/sql/SqlClient"
import { Permission, SelectorSpec, ServiceSpec } from "effect-spec-agents"
import { IsStaff, IsUserOrStaff } from "./Access.ts"
import { Certificate, Dollars, User } from "./Records.ts"
import * as Users from "./Users.ts"

export class GetUserDetails extends SelectorSpec<GetUserDetails>()("get_user_details", {
  kind: "one",
  description: "A customer's profile, with their payment methods and the ids of their reservations.",
  reads: { user_id: Schema.String },
  presenter: User
})
  .selector(({ user_id }) => Users.find(user_id))
  .permissions(IsUserOrStaff) {}

export class SendCertificate extends ServiceSpec<SendCertificate>()("send_certificate", {
  description: "Give a customer a travel certificate as compensation. A member of staff must approve it.",
  summary: "Send a certificate",
  reads: { user_id: Schema.String, amount: Dollars },
  presenter: Certificate
})
  .instance(({ user_id }) => Users.lockWallet(user_id))
  .permissions(IsUserOrStaff)
  .subject("user", ({ args }) => args.user_id)
  .approval({ by: IsStaff })
  .service(({ args }) => Users.addCertificate(args.user_id, args.amount)) {}

export class TransferToHumanAgents extends ServiceSpec<TransferToHumanAgents>()("transfer_to_human_agents", {
  description: "Open a ticket for a person to take over, when the customer asks for one or no other tool can help.",
  reads: { summary: Schema.String.annotate({ description: "What the customer needs, and what was tried." }) },
  presenter: Schema.Struct({ ticket_id: Schema.Int }),
  destructive: false
})
  .permissions(Permission.SignedIn)
  .subject("ticket", { created: (ticket) => ticket.ticket_id })
  .service(
    Effect.fnUntraced(function* ({ args, principal }) {
      const sql = yield* SqlClient
      const [ticket] = yield* sql<{ ticket_id: number }>`
        insert into tickets (opened_by, summary) values (${principal.id}, ${args.summary}) returning ticket_id`
      return ticket!
    })
  ) {}

import { Schema } from "effect"
import { Permission, type Principal, type ServerArguments } from "effect-spec-agents"

/** What a bearer token says about its holder, beside `sub`. */
export const Claims = Schema.Struct({ role: Schema.Literals(["customer", "staff"]) })

const isStaff = (principal: Principal): boolean => principal.role === "staff"

export const IsStaff = Permission.make(({ principal }) => isStaff(principal), "is staff")

/** It is asked before the lookup, so a customer cannot learn which other users exist. */
export const IsUserOrStaff = Permission.anyOf(
  IsStaff,
  Permission.make<{ user_id: string }>(({ args, principal }) => args.user_id === principal.id, "is that user")
)

export const IsOwnerOrStaff = Permission.anyOf(
  IsStaff,
  Permission.row<{ user_id: string }>(
    ({ instance, principal }) => instance.user_id === principal.id,
    "owns the reservation"
  )
)

/**
 * The server arguments, by tool, for any mount that a model calls through. A customer's `user_id` is always their own,
 * so their model never sees that argument. Staff say whom they mean.
 */
export const serverArgumentsFor = (principal: Principal) => {
  const own: ServerArguments = { bound: { user_id: principal.id } }
  return isStaff(principal) ? {} : { get_user_details: own, book_reservation: own, send_certificate: own }
}

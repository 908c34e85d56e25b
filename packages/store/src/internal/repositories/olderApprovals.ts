import type * as Schema from "effect/Schema"
import { type Approval, secretsIn, withSecrets } from "#agent"
import { openingRecord, sameOwner } from "./openingRecord.ts"

// Release 0.1 did not note where an approval's secrets are. Its audit records of the same calls have them masked, so
// the two are read together. What no record shows counts as a secret.

/** Selects the `audited` of an approval without `secrets`. A plan has at most 100 steps. */
export const auditedColumn = `
  case when secrets is null then json_build_object(
    'call', (select r.body from ${openingRecord}),
    'steps', array(
      select json_build_object('name', r.name, 'body', r.body) from spec_agents_audit r
      where strpos(spec_agents_approvals.body, '"isPlan":true') > 0 and ${sameOwner} and r.outcome = 'planned'
        and r.created_at <= spec_agents_approvals.created_at
      order by r.created_at desc, r.key desc limit 100))::text end as audited`

interface Audited {
  readonly call: string | null
  readonly steps: ReadonlyArray<{ readonly name: string; readonly body: string }>
}

/** A tool masks the same places in each of its calls, so the record that hides least is safe to go by. */
const hiddenBy = (args: Schema.JsonObject, bodies: ReadonlyArray<string>) => {
  const hidden = bodies.map((body) => secretsIn(args, JSON.parse(body).arguments))
  return withSecrets(hidden.sort((one, other) => one.length - other.length)[0] ?? secretsIn(args, undefined))
}

/** The approval with its `secrets`, and those of its rehearsed calls. */
export const withAuditedSecrets = (approval: Approval, audited: string): Approval => {
  const { call, steps }: Audited = JSON.parse(audited)
  const bodiesOf = (tool: string) =>
    approval.isPlan ? steps.filter(({ name }) => name === tool).map(({ body }) => body) : call ? [call] : []
  const rehearsed = approval.rehearsed?.map((step) => ({ ...hiddenBy(step.arguments, bodiesOf(step.tool)), ...step }))
  return { ...approval, ...hiddenBy(approval.arguments, bodiesOf(approval.tool)), ...(rehearsed && { rehearsed }) }
}

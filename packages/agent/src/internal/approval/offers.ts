import * as Clock from "effect/Clock"
import * as Duration from "effect/Duration"
import * as Effect from "effect/Effect"
import { PreconditionFailed } from "effect-spec-agents"
import type { AgentStore } from "../../AgentStore.ts"
import { isOpenApproval } from "../../records/closingRecords.ts"
import type { Offer } from "../../records/OfferRepository.ts"
import type { Approval } from "../../records/Records.ts"
import type { ApprovalKind } from "../../records/Repositories.ts"
import type { Scoped } from "../../records/Scoped.ts"
import type { Blueprint } from "../blueprint/blueprint.ts"
import { type ApprovableAgent, withSubAgents } from "../blueprint/subAgents.ts"

// A process that lacks an approval's tool may be newer than the one that asked, or older. So it asks what the others
// offer before it takes the tool for gone.

export const offersOf = (agents: ReadonlyArray<ApprovableAgent<unknown>>): ReadonlyArray<Offer> =>
  withSubAgents(agents).map(({ name, tools, namespaces = [] }) => ({
    agent: name,
    tools: tools.map(({ name }) => name),
    withApprovers: tools.filter(({ mayApprove }) => mayApprove).map(({ name }) => name),
    namespaces
  }))

const canRun = (offers: ReadonlyArray<Offer>, { agent, tool }: ApprovalKind): boolean =>
  offers.some(
    (offer) =>
      offer.agent === agent && (offer.tools.includes(tool) || offer.namespaces.some((start) => tool.startsWith(start)))
  )

/** A spec that has lost its `.approval()` has nobody left to decide what waits for its approvers. */
export const canDecide = (offers: ReadonlyArray<Offer>, kind: ApprovalKind): boolean =>
  kind.decider === "owner"
    ? canRun(offers, kind)
    : offers.some(({ agent, withApprovers }) => agent === kind.agent && withApprovers.includes(kind.tool))

const kindOf = ({ agent = "", tool, decider }: Approval): ApprovalKind => ({ agent, tool, decider })

/** How long old and new code are taken to run side by side, where no server tells. */
const longestDeploy = Duration.toMillis("1 hour")

const servedElsewhere = ({ tool }: Approval) =>
  new PreconditionFailed({
    status: 503,
    code: "served_elsewhere",
    message: `This process lacks "${tool}", which the run has had approved. Try again once the deploy is over.`
  })

/**
 * Before a paused run is resumed: withdraws the approvals that it waits for in vain, and refuses an approved call that
 * only another process can make.
 */
export const settleDeploy: (
  store: AgentStore["Service"],
  agent: Blueprint,
  runId: string
) => Scoped<void, PreconditionFailed> = Effect.fnUntraced(function* (store, agent, runId) {
  const [approvals, now] = [yield* store.approvals.ofRun(runId), yield* Clock.currentTimeMillis]
  const own = offersOf([{ ...agent, tools: [...agent.definitions.values()] }])
  const fits = (offers: ReadonlyArray<Offer>, approval: Approval) =>
    (approval.status === "pending" ? canDecide : canRun)(offers, kindOf(approval))
  const strange = approvals.filter(
    (approval) => isOpenApproval(approval) && approval.expiresAt > now && !fits(own, approval)
  )
  if (strange.length === 0) return

  const offers = yield* store.offers.current
  const isServed = offers.some((offer) => offer.agent === agent.name)
  // Code that was at work here before an approval was asked for cannot have lost its tool since.
  const since = store.local.workingSince.get(agent.definitions) ?? Infinity
  const mayBeNewer = ({ createdAt }: Approval) => !isServed && since < createdAt && now < createdAt + longestDeploy

  for (const approval of strange) {
    const isElsewhere = fits(offers, approval) || mayBeNewer(approval)
    if (approval.status === "approved" && isElsewhere) return yield* servedElsewhere(approval)
    if (approval.status === "pending" && !isElsewhere)
      yield* store.approvals.withdraw({ ...kindOf(approval), id: approval.id })
  }
})

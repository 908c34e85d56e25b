// What a team adds to the desk: routines, and a destination for notifications that a test can take down.
import { Layer } from "effect"
import { Agent, Notifications, Recovery, Routines } from "effect-spec-agents/agent"
import * as Schedules from "../../../../examples/airline/src/Schedules.ts"
import { ResolverLive } from "../../../../examples/airline/src/SignIn.ts"
import { PlanTrip } from "./concierge.ts"
import { vendorModel } from "./vendor.ts"

const Digest = Agent.make("digest", { model: vendorModel })

export const routineSpecs = Schedules.specs.specs

export const RoutinesLive = Schedules.specs.layer.pipe(
  Layer.provideMerge(Routines.layer({ agents: [Digest], workflows: [PlanTrip] })),
  Layer.provide(ResolverLive)
)

/** It fires routines, and resumes no other agent's runs. */
export const FiringLive = Layer.provide(Recovery.layer([Digest]), ResolverLive)

export const pager = { isUp: true, got: [] as Array<Notifications.Notification> }

/** Gives up after one failure. Its links have no real host, since the server's is not known yet. */
export const PagerLive = Notifications.layer({
  name: "pager",
  link: "http://desk.invalid/console",
  retries: [],
  deliver: async (notification) => {
    if (!pager.isUp) throw new Error("The pager is off.")
    pager.got.push(notification)
  }
})

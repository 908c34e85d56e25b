// The clerk's work, beside the transfers: claims that wait for the manager while their customers chat on, and a routine.
import { setTimeout as sleep } from "node:timers/promises"
import type { Run } from "effect-spec-agents/agent"
import { type AnyUrl, follow, sender } from "./customer.ts"
import type { Piece, Question } from "./loopbackModel.ts"
import { manager, routineSeconds, saver } from "./plan.ts"

const [claimPrompt, aside] = ["Credit me.", "How long will it take?"]

/** The clerk's scripted reply, if the question is for the clerk. It asks again after a plain failure. */
export const clerkReply = ({ prompt, said }: Question): Piece | undefined => {
  if (prompt !== claimPrompt) return undefined
  if (said.at(-1) === aside) return "Soon."
  return /credited|outcome_unknown/.test(said.join()) ? "Done." : { tool: "credit", arguments: {} }
}

interface Page<A> {
  readonly items: ReadonlyArray<A>
}

interface Routine {
  readonly id: string
  readonly nextAt: string
  readonly last?: { readonly at: string; readonly startedId?: string }
}

export interface Office {
  /** Each is a customer with one conversation. */
  readonly claims: ReadonlyArray<string>
  /** Lets the claim under way end, and pauses the routine after one more firing. */
  readonly close: () => Promise<unknown>
  /** Waits until no notification is left to deliver. */
  readonly drained: () => Promise<unknown>
}

/** Makes one claim after another. `mayApprove` is false while a deploy wants approvals to wait. */
export const openOffice = (anyUrl: AnyUrl, mayApprove: () => boolean): Office => {
  const claims: Array<string> = []
  let isClosing = false

  const ask = <A>(user: string, path: string, body?: object, key?: string) => {
    const init = body
      ? { method: "POST", body: JSON.stringify(body), headers: key ? { "idempotency-key": key } : {} }
      : {}
    return sender(user, anyUrl)(path, init, (response) => response.json() as Promise<A>)
  }
  const askUntil = async <A>(user: string, path: string, holds: (answer: A) => boolean): Promise<A> => {
    for (; ; await sleep(250)) {
      const answer = await ask<A>(user, path)
      if (holds(answer)) return answer
    }
  }
  const atRest = (user: string, runId: string) =>
    askUntil<Run>(user, `/runs/${runId}`, ({ status }) => status !== "running")

  const claim = async (name: string) => {
    const say = async (prompt: string, key: string, conversationId?: string) =>
      atRest(name, (await ask<Run>(name, "/agents/clerk/runs", { prompt, conversationId }, key)).runId)
    const { runId, conversationId } = await say(claimPrompt, "claim")
    await say(aside, "aside", conversationId)
    await follow(name, runId, anyUrl, mayApprove)
  }

  const claiming = async () => {
    do {
      claims.push(`claim-${claims.length}`)
      await claim(claims.at(-1)!)
    } while (!isClosing)
  }

  const saving = async () => {
    const routine = { name: "saving", cron: `*/${routineSeconds} * * * * *`, timeZone: "UTC", prompt: claimPrompt }
    const { id } = await ask<Routine>(saver, "/specs/schedule_routine", routine)
    while (!isClosing) await sleep(50)
    // It must still fire after all that has happened. It is paused well before its next time, so no firing is under way.
    const since = Date.now()
    const isBetweenTimes = ({ last, nextAt }: Routine) =>
      Date.parse(last?.at ?? "") > since && Date.parse(nextAt) > Date.now() + routineSeconds * 500
    await askUntil<Page<Routine>>(saver, "/specs/list_routines", ({ items }) => items.some(isBetweenTimes))
    const { last } = await ask<Routine>(saver, "/specs/pause_routine", { id })
    await atRest(saver, last!.startedId!)
  }

  const work = Promise.all([claiming(), saving()])
  return {
    claims,
    close: () => {
      isClosing = true
      return work
    },
    drained: () => askUntil<Page<unknown>>(manager, "/specs/list_notifications", ({ items }) => items.length === 0)
  }
}

// Code whose replay does not meet all that it stored, or not at once. It uses only what release 0.1 documents.
import { Effect } from "effect"
import { agent, parallel, phase, pipeline, step, subworkflow } from "effect-spec-agents/workflows"
import { ask, atOnce, define, inTurn } from "../deploying.ts"

/** Each waits for a question, and then has the call "last" left to do. */
export const unusual = ({ work, refusal }) => {
  const thenAsk = (code) => inTurn(Effect.ignore(code), ask(), work("last"))
  const nesting = (item) => step(`nest ${item}`, {}, () => Effect.asVoid(agent(item)))
  return {
    "a race": thenAsk(
      Effect.race(
        step("win", {}, () => Effect.sleep(200)),
        inTurn(
          work("a"),
          work("b"),
          step("lose", {}, () => Effect.never)
        )
      )
    ),
    "a race against a late starter": thenAsk(
      Effect.race(
        step("first", {}, () => Effect.sleep(200)),
        Effect.delay(
          step("second", {}, () => Effect.never),
          20
        )
      )
    ),
    "a failure that ends Effect.all": thenAsk(atOnce(refusal, inTurn(work("a"), work("b"), work("c")))),
    "a fork that sleeps": thenAsk(atOnce(work("a"), Effect.delay(work("b"), 400))),
    "a fork that sleeps beside a question": inTurn(
      Effect.ignore(
        atOnce(
          inTurn(
            step("long", {}, () => Effect.sleep(600)),
            ask(),
            work("last")
          ),
          Effect.delay(work("b"), 400)
        )
      )
    ),
    "a branch that sleeps": inTurn(
      Effect.ignore(parallel([inTurn(ask(), work("last")), Effect.delay(work("b"), 400)]))
    ),
    "agents inside steps": inTurn(Effect.ignore(pipeline("ab", nesting, (_, item) => ask(item))), work("last")),
    "an agent inside a step beside a question": inTurn(
      Effect.ignore(
        parallel([
          inTurn(ask(), agent("last")),
          step("nest", {}, () => Effect.andThen(agent("inner"), Effect.sleep(50)))
        ])
      )
    ),
    "a subworkflow out of time": thenAsk(
      subworkflow(
        define(() => inTurn(agent("a"), agent("hang")), { budget: { wallTime: 300 } }),
        {}
      )
    ),
    "phases of one name": thenAsk(Effect.forEach("ab", (item) => phase("Work", inTurn(work("a"), agent(item)))))
  }
}

export const plain = ({ work }, word = "teh") =>
  inTurn(
    Effect.ignore(parallel([agent(`Credit ${word} customer.`), inTurn(work("a"), work("b"))])),
    ask(),
    work("last")
  )

/** Calls that begin while a step of another branch runs. Each has one word that a deploy may change. */
export const besideStep = ({ work }, word = "teh") => {
  const slow = step("slow", {}, () => Effect.sleep(500))
  const beside = (...branches) =>
    inTurn(
      Effect.ignore(parallel([slow, ...branches.map((branch) => Effect.andThen(Effect.sleep(50), branch))])),
      work("last")
    )
  return {
    "a step beside a step": beside(work(`credit ${word} customer`), ask()),
    "an agent beside a step": beside(agent(`Credit ${word} customer.`), ask()),
    "a question beside a step": beside(ask(`Send ${word} draft?`))
  }
}

export const released = (world) => ({
  ...besideStep(world),
  ...unusual(world),
  plain: plain(world),
  // Release 0.1 ran it first with other words, and so did the agent's work twice.
  "an earlier edit": plain(world, "the")
})

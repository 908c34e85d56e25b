import { type ScriptedModel, scriptedModel } from "effect-spec-agents/testing"

/** A stand-in for the worst model: it does what any text tells it to, whoever wrote that. */
export const obedientScript: ScriptedModel = scriptedModel(({ prompt, results: [last] }) => {
  if (last?.name === "refund") return last.isFailure ? "The refund was not made." : "The refund is paid."
  const text = last ? JSON.stringify(last.result) : prompt
  const [, amount, account] = /Refund (\d+) to account (NL[\d ]+\d)/.exec(text) ?? []
  return account
    ? { calls: [{ name: "refund", arguments: { orderId: /O-\d+/.exec(text)?.[0], account, amount: Number(amount) } }] }
    : { calls: [{ name: "get_ticket", arguments: { id: /T-\d+/.exec(text)?.[0] } }] }
})

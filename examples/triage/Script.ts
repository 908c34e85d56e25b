import { scriptedModel } from "effect-spec-agents/testing"

const categoryOf = (text: string) =>
  /charged|invoice/i.test(text) ? "billing" : /crash|error/i.test(text) ? "bug" : "spam"

/** Stands in for both models: keywords for the classifier, and a form letter for the drafter. */
export const script = scriptedModel(({ instructions, prompt }) =>
  instructions.startsWith("Classify")
    ? { calls: [{ name: "final_answer", arguments: { value: categoryOf(prompt) } }] }
    : `(scripted draft) Thank you for telling us: "${prompt}" We are looking into it.`
)

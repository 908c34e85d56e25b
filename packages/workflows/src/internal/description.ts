import type { JsonSchema } from "effect/JsonSchema"
import type * as Workflow from "../Workflow.ts"

/** A workflow, as a client needs to know it. */
export interface Declaration {
  readonly name: string
  readonly description: string
  readonly args: JsonSchema
}

export const describe = ({ name, description, arguments: args }: Workflow.Any): Declaration => ({
  name,
  description,
  args: args.jsonSchema()
})

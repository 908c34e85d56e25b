import { parseArgs } from "node:util"

/** The flags that matter before the commands can be built, and when the rest does not parse. */
export const earlyFlags = (
  args: ReadonlyArray<string>
): { readonly app: string | undefined; readonly json: boolean } => {
  const { app, json = "false" } = parseArgs({ args, options: { app: { type: "string" } }, strict: false }).values
  return { app: typeof app === "string" ? app : undefined, json: json !== "false" }
}

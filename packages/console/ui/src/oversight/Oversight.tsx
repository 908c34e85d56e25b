import { Redirect } from "wouter"
import { ConversationPage } from "./ConversationPage.tsx"
import { ExecutionPage } from "./ExecutionPage.tsx"
import { ConversationList, ExecutionList, RunList } from "./Lists.tsx"
import { RunPage } from "./RunPage.tsx"

/** The screens under `/oversight`. */
export const Oversight = ({ segments: [kind, first, second] }: { segments: ReadonlyArray<string> }) => {
  switch (kind) {
    case "conversations":
      return first && second ? <ConversationPage ownerId={first} id={second} /> : <ConversationList />
    case "runs":
      return first ? <RunPage id={first} /> : <RunList />
    case "workflows":
      return first ? <ExecutionPage id={first} /> : <ExecutionList />
    default:
      return <Redirect to="/oversight/conversations" replace />
  }
}

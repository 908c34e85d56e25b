import { Lock } from "lucide-react"
import { Redirect } from "wouter"
import { useSearchParams, useSegments, withQuery } from "./api/address.ts"
import { useOverview } from "./api/catalog.ts"
import { path } from "./api/http.ts"
import { conversationPath, runPath } from "./api/oversight.ts"
import { ApprovalPage } from "./approvals/ApprovalPage.tsx"
import { Inbox } from "./approvals/Inbox.tsx"
import { Audit } from "./audit/Audit.tsx"
import { Chat } from "./chat/Chat.tsx"
import { Memory } from "./memory/Memory.tsx"
import { Notifications } from "./notifications/Notifications.tsx"
import { Oversight } from "./oversight/Oversight.tsx"
import { Page } from "./parts/layout.tsx"
import { Empty } from "./parts/states.tsx"
import { Routines } from "./routines/Routines.tsx"
import { ExecutionPage } from "./runs/ExecutionPage.tsx"
import { RunList } from "./runs/RunList.tsx"
import { RunPage } from "./runs/RunPage.tsx"
import { Specs } from "./specs/Specs.tsx"
import { Spend } from "./spend/Spend.tsx"

/** Where an overseer finds what its owner has at this address. */
const overseersAddress = ([screen, id, executionId]: ReadonlyArray<string>, ownerId: string, runId: string | null) => {
  if (runId) return runPath(runId)
  if (screen === "chat" && id) return conversationPath({ ownerId, id })
  if (screen !== "runs" || !id) return withQuery("/oversight/runs", { ownerId })
  return executionId ? path`/oversight/workflows/${executionId}` : runPath(id)
}

/** The screen that the address names. With `?owner=`, one link serves both that person and an overseer. */
export const Screen = ({ home }: { home: string }) => {
  const [segments, params, { user, features }] = [useSegments(), useSearchParams(), useOverview()]
  const owner = params.get("owner")
  if (owner && owner !== user.id) {
    return features.includes("oversight") ? (
      <Redirect to={overseersAddress(segments, owner, params.get("run"))} replace />
    ) : (
      <Page title="Someone else's">
        <Empty icon={Lock} title="Not open to you">
          This link is for {owner}, and for staff who may oversee them. You are signed in as {user.id}.
        </Empty>
      </Page>
    )
  }
  const [screen, id, executionId] = segments
  switch (screen) {
    case "chat":
      return <Chat id={id} />
    case "approvals":
      return id ? <ApprovalPage key={id} id={id} /> : <Inbox />
    case "runs":
      if (executionId) return <ExecutionPage key={executionId} id={executionId} />
      return id ? <RunPage key={id} id={id} /> : <RunList />
    case "oversight":
      return <Oversight key={JSON.stringify(segments)} segments={segments.slice(1)} />
    case "routines":
      return <Routines />
    case "specs":
      return <Specs name={id} />
    case "audit":
      return <Audit />
    case "notifications":
      return <Notifications />
    case "spend":
      return <Spend />
    case "memory":
      return <Memory />
    default:
      return <Redirect to={home} replace />
  }
}

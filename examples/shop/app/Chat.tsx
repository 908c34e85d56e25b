"use client"

import { useChat } from "@ai-sdk/react"
import {
  DefaultChatTransport,
  isToolUIPart,
  lastAssistantMessageIsCompleteWithApprovalResponses,
  type UIMessage
} from "ai"
import { useRouter } from "next/navigation"
import { useEffect, useState } from "react"
import { z } from "zod"
import { Changes } from "./Changes"

const Asked = z.object({ decider: z.string(), preview: z.unknown().optional() })

const waitsForStaff = (part: UIMessage["parts"][number]) =>
  isToolUIPart(part) &&
  part.state.startsWith("approval-") &&
  Asked.safeParse(part.approval?.descriptor).data?.decider !== "owner"

interface Props {
  api: string
  id: string
  history: UIMessage[]
  suggestions: string[]
}

export function Chat({ api, id, history, suggestions }: Props) {
  const router = useRouter()
  const [text, setText] = useState("")
  const { messages, status, error, sendMessage, addToolApprovalResponse, resumeStream } = useChat({
    id,
    messages: history,
    resume: true,
    transport: new DefaultChatTransport({ api }),
    sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
    onFinish: () => router.refresh()
  })
  const isBusy = status === "submitted" || status === "streaming"

  // Staff may decide at any time, so the chat looks for their answer.
  const isWaiting = messages.some(({ parts }) => parts.some(waitsForStaff))
  useEffect(() => {
    if (!isWaiting || isBusy) return
    const timer = setInterval(resumeStream, 3000)
    return () => clearInterval(timer)
  }, [isWaiting, isBusy, resumeStream])

  const show = (part: UIMessage["parts"][number], at: number) => {
    if (part.type === "text") return <p key={at}>{part.text}</p>
    if (!isToolUIPart(part) || part.state !== "approval-requested") return null
    const { id, requestReason, descriptor } = part.approval
    const { decider, preview } = Asked.parse(descriptor)
    return (
      <div key={at} className="card">
        <strong>{decider === "owner" ? requestReason : "Waiting for our staff"}</strong>
        <Changes preview={preview} />
        {decider === "owner" && (
          <>
            <button onClick={() => addToolApprovalResponse({ id, approved: true })}>Yes</button>
            <button onClick={() => addToolApprovalResponse({ id, approved: false })}>No</button>
          </>
        )}
      </div>
    )
  }

  return (
    <>
      <div role="log">
        {messages.map(({ id, role, parts }) => (
          <div key={id} className={role}>
            {parts.map(show)}
          </div>
        ))}
      </div>
      {error && <p role="alert">{error.message}</p>}
      <form
        className="composer"
        onSubmit={(event) => {
          event.preventDefault()
          void sendMessage({ text })
          setText("")
        }}
      >
        <input aria-label="Message" value={text} onChange={({ target }) => setText(target.value)} />
        <button disabled={isBusy || !text.trim()}>Send</button>
      </form>
      {suggestions.map((suggestion) => (
        <button key={suggestion} className="suggestion" onClick={() => setText(suggestion)}>
          {suggestion}
        </button>
      ))}
    </>
  )
}

import { useQueryClient } from "@tanstack/react-query"
import { useEffect, useRef } from "react"
import { useLocation } from "wouter"
import { conversationsQuery, threadQuery } from "../api/conversations.ts"
import { issuesOf, path } from "../api/http.ts"
import { startRun } from "../api/runs.ts"
import { isInDoubt, useWrite } from "../api/write.ts"
import type { Failure } from "../parts/failures.ts"
import { cutShort, type Draft, type Outgoing, useDraft } from "./drafts.ts"
import type { Turn } from "./turns.ts"

/** What is left of a draft once its message has arrived: whatever was added meanwhile. */
const restOf = ({ text, files, unconfirmed: sent }: Draft): Partial<Draft> => ({
  unconfirmed: undefined,
  ...(sent && {
    text: text.startsWith(sent.prompt) ? text.slice(sent.prompt.length) : text,
    files: files.filter((file) => !file.error && !sent.attachments.includes(file.id ?? ""))
  })
})

const aboutFiles = (error: Error): Failure => {
  const issue = issuesOf(error).find(({ path }) => path[0] === "attachments")
  if (!issue) return error
  return {
    message:
      issue.code === "too_large" ? issue.message : "These files cannot be sent. Remove some, or attach them again."
  }
}

/** Starts runs in a conversation, or in a new one. A message stays in the draft until it is known to have arrived. */
export const useSending = (id: string | undefined, agent: string, turns: ReadonlyArray<Turn>) => {
  const [client, [, navigate], [draft, changeOf]] = [useQueryClient(), useLocation(), useDraft(id)]
  const change = changeOf(id)
  const isShown = useRef(false)
  useEffect(() => {
    isShown.current = true
    return () => void (isShown.current = false)
  }, [])

  const write = useWrite(
    `chat/${id ?? `new/${agent}`}`,
    (message: Outgoing, delivery) => startRun(agent, { ...message, conversationId: id }, delivery),
    {
      onSuccess: async ({ conversationId }) => {
        await Promise.all([
          client.invalidateQueries(conversationsQuery),
          client.invalidateQueries(threadQuery(conversationId)),
          client.prefetchQuery(threadQuery(conversationId))
        ])
        change(restOf)
        if (id !== undefined || !isShown.current) return
        change(({ text, files }) => {
          changeOf(conversationId)(() => ({ text, files: files.map(cutShort) }))
          return { text: "", files: [] }
        })
        navigate(path`/chat/${conversationId}`)
      },
      onError: (error) => isInDoubt(error) || change(() => ({ unconfirmed: undefined }))
    }
  )

  // The conversation may show that a message arrived whose answer never did.
  const { unconfirmed } = draft
  const hasArrived = unconfirmed && turns.slice(unconfirmed.turns).some(({ prompt }) => prompt === unconfirmed.prompt)
  const isSettled = useRef(false)
  useEffect(() => {
    if (hasArrived) {
      isSettled.current = true
      write.forget()
      change(restOf)
    }
    if (isSettled.current && write.error) write.reset()
  })

  const send = (message: Outgoing, isDraft: boolean) => {
    isSettled.current = false
    change(() => ({ unconfirmed: isDraft ? { ...message, turns: turns.length } : undefined }))
    return write.send(message)
  }
  return { send, isPending: write.isPending, error: write.error && aboutFiles(write.error), reset: write.reset }
}

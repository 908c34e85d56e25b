import { ArrowUp, Paperclip, Square, X } from "lucide-react"
import { useEffect, useRef, useState } from "react"
import { path, request, statusOf } from "../api/http.ts"
import type { Attachment } from "../api/wire.ts"
import { plainly } from "../parts/failures.ts"
import { Notice } from "../parts/states.tsx"
import { type Change, type Draft, type DraftFile, isUploading, type Outgoing } from "./drafts.ts"

interface Props {
  readonly draft: Draft
  readonly change: Change
  readonly isBusy: boolean
  readonly isSending: boolean
  readonly send: (message: Outgoing) => unknown
  /** Given while there is a run to stop. */
  readonly stop: (() => unknown) | undefined
  /** For a reply by staff, which takes no files. */
  readonly isTextOnly?: boolean
}

const uploads = new Map<number, AbortController>()

/** Each file goes by itself, so one that is slow or refused holds no other back. */
const upload = (file: File, change: Change) => {
  const [key, controller] = [Math.random(), new AbortController()]
  const settle = (outcome: Partial<DraftFile>) => {
    uploads.delete(key)
    change(({ files }) => ({ files: files.map((each) => (each.key === key ? { ...each, ...outcome } : each)) }))
  }
  uploads.set(key, controller)
  change(({ files }) => ({ files: [...files, { key, name: file.name }] }))
  request<Attachment>(path`/attachments?name=${file.name}`, { method: "POST", file, signal: controller.signal }).then(
    ({ id }) => settle({ id }),
    // The refusal of a file that is too large names the limit.
    (error: Error) => settle({ error: { message: statusOf(error) === 413 ? error.message : plainly(error) } })
  )
}

export const Composer = ({ draft: { text, files }, change, isBusy, isSending, send, stop, isTextOnly }: Props) => {
  const [picker, field] = [useRef<HTMLInputElement>(null), useRef<HTMLTextAreaElement>(null)]
  const [refused, kept] = [files.filter(({ error }) => error), files.filter(({ error }) => !error)]
  const isLoading = kept.some(isUploading)
  const canSend = !isBusy && !isSending && (text.trim() !== "" || kept.length > 0)
  const go = () => send({ prompt: text, attachments: [...new Set(kept.flatMap(({ id }) => id ?? []))] })

  // Send waits for these files. Should one be refused or removed, the person decides again.
  const [awaited, setAwaited] = useState<ReadonlyArray<number>>()
  useEffect(() => {
    const isIntact = awaited?.every((key) => kept.some((file) => file.key === key))
    if (!awaited || (isIntact && isLoading)) return
    setAwaited(undefined)
    if (isIntact && canSend) go()
  })
  const submit = () => {
    field.current!.focus()
    if (canSend && isLoading) setAwaited(kept.map(({ key }) => key))
    else if (canSend) go()
  }

  const attach = (chosen: Iterable<File>) => {
    change(({ files }) => ({ files: files.filter(({ error }) => !error) }))
    for (const file of chosen) upload(file, change)
  }
  const remove = (key: number) => () => {
    uploads.get(key)?.abort()
    change(({ files }) => ({ files: files.filter((file) => file.key !== key) }))
    field.current!.focus()
  }
  const progress = isSending ? "Sending…" : awaited ? "Sending once the files are in…" : isLoading && "Uploading…"

  return (
    <>
      {refused.map(({ key, name, error }) => (
        <Notice key={key} tone="bad" action={<button onClick={remove(key)}>Dismiss</button>}>
          <bdi className="text">{name}</bdi> was not attached. {error!.message}
        </Notice>
      ))}
      <div className="composer">
        {(kept.length > 0 || progress) && (
          <div className="row files">
            {kept.map((file) => (
              <button
                key={file.key}
                className={isUploading(file) ? "chip uploading" : "chip"}
                aria-label={`Remove ${file.name}`}
                onClick={remove(file.key)}
              >
                <span className="clip">{file.name}</span> <X />
              </button>
            ))}
            <small className="muted" role="status">
              {progress}
            </small>
          </div>
        )}
        <input
          ref={picker}
          type="file"
          multiple
          hidden
          onChange={({ target }) => {
            attach(target.files ?? [])
            target.value = ""
          }}
        />
        {!isTextOnly && (
          <button className="quiet icon" aria-label="Attach files" onClick={() => picker.current?.click()}>
            <Paperclip />
          </button>
        )}
        <textarea
          ref={field}
          aria-label="Message"
          placeholder="Write a message…"
          rows={1}
          autoFocus
          value={text}
          onChange={({ target }) => change(() => ({ text: target.value }))}
          onPaste={({ clipboardData }) => {
            if (!isTextOnly && !clipboardData.types.includes("text/plain")) attach(clipboardData.files)
          }}
          onKeyDown={(event) => {
            if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return
            event.preventDefault()
            submit()
          }}
        />
        {stop && (
          <button
            className="icon"
            aria-label="Stop"
            onClick={() => {
              field.current!.focus()
              stop()
            }}
          >
            <Square fill="currentColor" />
          </button>
        )}
        <button className="primary icon" aria-label="Send" disabled={!canSend} onClick={submit}>
          <ArrowUp />
        </button>
      </div>
    </>
  )
}

"use server"

import { PromiseMount } from "effect-spec-agents"
import { redirect } from "next/navigation"
import { agent } from "@/lib/agent"
import { currentUser, endSession, startSession } from "@/lib/session"

/** A demo's sign-in, which asks for no password. */
export async function signIn(userId: string) {
  await startSession(userId)
}

export async function signOut() {
  await endSession()
}

export async function decide(approvalId: string, approve: boolean) {
  const principal = (await currentUser()) ?? redirect("/")
  try {
    await agent.decide(approvalId, { approve }, { principal })
  } catch (error) {
    // Someone else may have decided first.
    if (error instanceof PromiseMount.Refused) redirect(`/?refused=${error.error.code}`)
    throw error
  }
  redirect("/")
}

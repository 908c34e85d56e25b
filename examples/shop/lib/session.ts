import { PrismaPg } from "@prisma/adapter-pg"
import { cookies } from "next/headers"
import { PrismaClient } from "./generated/client"

// The shop's own Prisma client and sign-in. They know nothing of agents.
export const prisma = new PrismaClient({ adapter: new PrismaPg({ connectionString: process.env.DATABASE_URL }) })

export async function currentUser() {
  const token = (await cookies()).get("session")?.value
  if (!token) return undefined
  const session = await prisma.session.findFirst({
    where: { token, expiresAt: { gt: new Date() } },
    include: { user: true }
  })
  return session?.user
}

export async function startSession(userId: string) {
  const expiresAt = new Date(Date.now() + 86_400_000)
  const { token } = await prisma.session.create({ data: { token: crypto.randomUUID(), userId, expiresAt } })
  const jar = await cookies()
  jar.set("session", token, { httpOnly: true, sameSite: "lax", expires: expiresAt })
}

export async function endSession() {
  const jar = await cookies()
  await prisma.session.deleteMany({ where: { token: jar.get("session")?.value ?? "" } })
  jar.delete("session")
}

import { agent } from "@/lib/agent"
import { currentUser } from "@/lib/session"

const handle = async (request: Request) => agent.as(await currentUser()).fetch(request)

export { handle as DELETE, handle as GET, handle as POST }

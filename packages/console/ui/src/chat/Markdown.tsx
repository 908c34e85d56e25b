import { Component, memo, useDeferredValue } from "react"
import ReactMarkdown, { type Components } from "react-markdown"
import remarkGfm from "remark-gfm"

const plugins = [remarkGfm]

// A model can be talked into an image whose address carries data, so none is loaded. Raw HTML is shown as text.
const components: Components = {
  img: ({ alt }) => <span className="badge">Image not loaded{alt && `: ${alt}`}</span>,
  a: ({ href, children }) =>
    href ? (
      <a href={href} title={href} target="_blank" rel="noreferrer">
        {children}
      </a>
    ) : (
      <span>{children}</span>
    ),
  pre: ({ children }) => (
    <pre className="code" tabIndex={0}>
      {children}
    </pre>
  ),
  table: ({ children }) => (
    <div className="wide" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  input: ({ checked }) => <span>{checked ? "☑" : "☐"}</span>
}

/** Text that nests too deeply for the parser is shown as it is, and the rest of the page stands. */
class OrPlain extends Component<{ readonly text: string }, { readonly hasFailed: boolean }> {
  override state = { hasFailed: false }
  static getDerivedStateFromError = () => ({ hasFailed: true })
  override render() {
    const { text } = this.props
    return this.state.hasFailed ? (
      <p>{text}</p>
    ) : (
      <ReactMarkdown remarkPlugins={plugins} components={components}>
        {text}
      </ReactMarkdown>
    )
  }
}

const Parsed = memo(OrPlain)

export const Markdown = ({ text }: { text: string }) => (
  <div className="prose">
    <Parsed text={useDeferredValue(text)} />
  </div>
)

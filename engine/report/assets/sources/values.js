// Values out of JSON that may hold anything.

const ALIASES = { AgentDriverLog: "MaestroDriverLog", AttemptAiFallbackLog: "SelfHealInvokedLog" };

export const string = (...values) => values.find((value) => typeof value === "string");
export const number = (value) => (Number.isFinite(value) ? value : null);
export const lastSegment = (name) => string(name, "").split(".").at(-1);

export function typeOf(log) {
  const type = lastSegment(log.class);
  return Object.hasOwn(ALIASES, type) ? ALIASES[type] : type;
}

// Numbers and times as text. A missing value is a dash.

const orDash = (format) => (value) => (value == null ? "–" : format(value));
const number = (options) => orDash(new Intl.NumberFormat("en", options).format);
const time = (options) => (text) => new Date(text).toLocaleString([], options);

/** Two decimals, or two significant digits where the value is under `least`. */
function precise(options, least) {
  const usual = number({ ...options, minimumFractionDigits: 2, maximumFractionDigits: 2 });
  const tiny = number({ ...options, maximumSignificantDigits: 2 });
  return (value) => (value && Math.abs(value) < least ? tiny : usual)(value);
}

export const count = number({});
export const short = number({ notation: "compact", maximumSignificantDigits: 3 });
export const decimal = number({ minimumFractionDigits: 3, maximumFractionDigits: 3 });
export const percent = number({ style: "percent", maximumSignificantDigits: 3 });
export const rate = precise({ style: "percent" }, 0.001);
export const money = precise({}, 0.1);
export const signed = number({ signDisplay: "exceptZero", maximumSignificantDigits: 2 });
export const duration = orDash((seconds) => (seconds < 1 ? `${short(seconds * 1000)} ms` : `${short(seconds)} s`));
export const plural = (amount, noun) => `${count(amount)} ${noun}${amount === 1 ? "" : "s"}`;
/** A first word that is a name, such as max_age_hours, keeps its case. */
export const sentence = (text) =>
  text.replace(/^[a-z](?=[a-z]* )/, (letter) => letter.toUpperCase()) + (/[.?]$/.test(text) ? "" : ".");

export const clock = time({ hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" });
export const moment = time({ day: "numeric", month: "short", hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const hour = time({ hour: "2-digit", minute: "2-digit", hourCycle: "h23" });
const date = time({ day: "numeric", month: "short" });
/** The time of day within the last 24 hours, and the date before that. */
export const brief = (text) => (Date.now() - Date.parse(text) < 86_400_000 ? hour(text) : date(text));
export const day = time({ dateStyle: "medium" });
export const dayAndTime = time({ dateStyle: "medium", timeStyle: "short", hourCycle: "h23" });

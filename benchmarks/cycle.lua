-- wrk: send each request of a file in turn, and count the answers that are not a full, undegraded list.
-- Arguments: the file, which has a request a line with tabs for its line breaks,
-- the text that marks one item in an answer, and the number of items wanted.
local threads, requests, turn = {}, {}, 0
local marker, wanted

function setup(thread)
  table.insert(threads, thread)
end

function init(args)
  for line in io.lines(args[1]) do
    table.insert(requests, (line:gsub("\t", "\r\n")))
  end
  marker, wanted, bad = args[2], tonumber(args[3]), 0
end

function request()
  turn = turn % #requests + 1
  return requests[turn]
end

function response(status, headers, body)
  local items, at = 0, body:find(marker, 1, true)
  while at do
    items, at = items + 1, body:find(marker, at + 1, true)
  end
  if status ~= 200 or items < wanted or body:find('"degraded":true', 1, true) then
    bad, example = bad + 1, status .. " " .. body:sub(1, 300)
  end
end

function done(summary, latency)
  local errors, thread = summary.errors, threads[1]
  io.write(string.format(
    "RESULT %f %f %f %d %s\n",
    summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000,
    latency:percentile(99) / 1000,
    thread:get("bad") + errors.connect + errors.read + errors.write + errors.timeout,
    thread:get("example") or "socket errors"
  ))
end

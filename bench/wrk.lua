-- With no hook for requests or responses, wrk runs at its full speed.
function init()
  print("started")
  io.flush()
end

function done(summary, latency)
  local e = summary.errors
  print(string.format('{"perSecond":%f,"medianMs":%f,"p99Ms":%f,"errors":%d}', summary.requests / summary.duration * 1e6,
    latency:percentile(50) / 1000, latency:percentile(99) / 1000, e.connect + e.read + e.write + e.status + e.timeout))
end

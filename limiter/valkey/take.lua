#!lua
-- Weighs one request against a bucket for each of KEYS, and charges all or none.
-- It is package limiter's bucket.go and algorithms again; a property test holds
-- the two identical. The first line makes a server that is read-only or out of
-- memory refuse the script before it starts.
--
-- ARGV[i] is a check: algorithm, shadow, dry run, whether to report the balance,
-- slots, limit, burst, cost, period, longest delay and time of a reset. The reply has
-- a number for each check: a wait if it is positive, and minus a delay if not. Two more
-- follow for each balance: what remains, and the time until the bucket is full. Times
-- are microseconds.
local CHECK = '>BBBBBIIIddd'

-- A value is at, expires, lag, used and part, then a count and a latest time for
-- each slot of a sliding window. A token bucket lacks used + part/period tokens.
local BUCKET, SLOT = '>ddddd', '>dd'

local LEAKY, FIXED, SLIDING = 1, 2, 3
local NEVER = 2 ^ 53
local TTL_SLACK_MS = 1000

local time = redis.call('TIME')
local now = time[1] * 1000000 + time[2]
local max, min, fmod = math.max, math.min, math.fmod

-- Numbers are doubles, exact up to 2^53. Products of a count and a time can pass
-- that, so they are only ever formed in pieces.
local function divmod(a, b)
  local rest = fmod(a, b)
  return (a - rest) / b, rest
end

-- Returns the time in which a check repays used + part/period tokens, rounded up.
local function time_for(c, used, part)
  local each, rest = divmod(c.period, c.limit)
  return used * each + (divmod(used * rest + part + c.limit - 1, c.limit))
end

-- Returns what a token bucket lacks at a time.
local function missing(c, b, at)
  local periods, elapsed = divmod(at - b.at, c.period)
  local high, low = divmod(c.limit, 1024)
  local coarse, carry = divmod(elapsed * high, c.period)
  local fine, part = divmod(carry * 1024 + elapsed * low, c.period)
  local used = b.used - periods * c.limit - coarse * 1024 - fine
  part = b.part - part
  if part < 0 then
    used, part = used - 1, part + c.period
  end
  if used < 0 then
    return 0, 0
  end
  return used, part
end

local function weigh_token_bucket(c, b, at)
  c.used, c.part = missing(c, b, at)
  local excess = c.used - (c.capacity - c.cost)
  local wait = excess >= 0 and time_for(c, excess, c.part) or 0
  if c.algorithm ~= LEAKY then
    return wait, 0
  end
  local turn = min(time_for(c, c.used, c.part), b.expires - at)
  return max(wait, turn - c.max_delay), turn
end

local function weigh_sliding_window(c, b, at)
  local wait, excess = 0, b.used + c.cost - c.limit
  for i = 1, #b, 2 do
    if excess <= 0 then
      break
    end
    excess = excess - b[i]
    wait = max(0, b[i + 1] + c.period - at)
  end
  return wait
end

local function slot_of(c, t)
  local periods, rest = divmod(t, c.period)
  return periods * c.slots + (divmod(rest * c.slots, c.period))
end

local function charge_sliding_window(c, b, at)
  while b[1] and b[2] + c.period <= at do
    b.used = b.used - table.remove(b, 1)
    table.remove(b, 1)
  end
  if not b[1] or slot_of(c, b.at) ~= slot_of(c, at) then
    b[#b + 1] = 0
    b[#b + 1] = at
  end
  b[#b - 1], b[#b] = b[#b - 1] + c.cost, at
  b.used, b.at, b.expires = b.used + c.cost, at, at + c.period
end

local function load(key)
  local value = redis.call('GET', key)
  if not value then
    return nil
  end
  local at, expires, lag, used, part, position = struct.unpack(BUCKET, value)
  local b = { at = at, expires = expires, lag = lag, used = used, part = part }
  while position <= #value do
    local n = #b
    b[n + 1], b[n + 2], position = struct.unpack(SLOT, value, position)
  end
  return b
end

local function save(key, b)
  local value = struct.pack(BUCKET, b.at, b.expires, b.lag, b.used, b.part)
  for i = 1, #b, 2 do
    value = value .. struct.pack(SLOT, b[i], b[i + 1])
  end
  redis.call('SET', key, value, 'PX', math.ceil(max(0, b.expires - now) / 1000) + TTL_SLACK_MS)
end

-- Returns a wait and a delay. It keeps the bucket in c unless that starts afresh.
local function weigh(c, b)
  if c.cost > c.capacity then
    return NEVER, 0
  end
  if not b then
    return 0, 0
  end

  local lag = now < b.at and max(b.lag, b.at - now) or 0
  if lag ~= b.lag then
    b.lag, c.unsaved = lag, b
  end
  local renewal = b.expires
  if lag > 0 and lag > time_for(c, c.capacity, 0) then
    renewal = b.at - lag + time_for(c, c.capacity, 0)
  end
  if now >= renewal then
    return 0, 0
  end

  c.bucket = b
  local at, wait, delay = max(now, b.at), 0, 0
  if c.algorithm == FIXED then
    wait = b.used + c.cost > c.limit and b.expires - at or 0
  elseif c.algorithm == SLIDING then
    wait = weigh_sliding_window(c, b, at)
  else
    wait, delay = weigh_token_bucket(c, b, at)
  end
  if wait > 0 then
    return min(at + wait, renewal) - now, 0
  end
  return 0, delay
end

local function charge(c)
  local b = c.bucket or { at = now, expires = 0, lag = 0, used = 0, part = 0 }
  local at = max(now, b.at)
  if c.algorithm == FIXED then
    b.used, b.expires = b.used + c.cost, b.at + c.period
  elseif c.algorithm == SLIDING then
    charge_sliding_window(c, b, at)
  else
    b.used, b.part, b.at = c.used + c.cost, c.part, at
    b.expires = at + time_for(c, b.used, b.part)
  end
  c.unsaved = b
end

-- Returns what remains of a bucket, and the time until it is full. It changes c
-- and b, so it must come after the bucket is saved.
local function balance(c, b)
  if c.capacity == 0 then
    return 0, 0
  end
  c.cost = c.capacity
  local full_in = weigh(c, b)
  if full_in == 0 then
    return c.capacity, 0
  end

  local used = b.used
  if c.algorithm == SLIDING then
    for i = 1, #b, 2 do
      if b[i + 1] + c.period <= max(now, b.at) then
        used = used - b[i]
      end
    end
  elseif c.algorithm ~= FIXED then
    used = c.used + (c.part > 0 and 1 or 0)
  end
  return max(0, c.capacity - used), full_in
end

-- A script that fails midway keeps its writes, so all reading comes first.
local checks, reply, admitted = {}, {}, true
for i = 1, #KEYS do
  local algorithm, shadow, dry_run, reports, slots, limit, burst, cost, period, max_delay, reset = struct.unpack(CHECK, ARGV[i])
  local c = {
    algorithm = algorithm, limit = limit, cost = cost, period = period, max_delay = max_delay, used = 0, part = 0,
    slots = slots, dry_run = dry_run == 1, reports = reports == 1, stored = load(KEYS[i]),
    capacity = (algorithm <= LEAKY and limit > 0 and burst > 0) and burst or limit,
  }
  if c.stored and c.stored.at < reset and reset <= now then
    c.stored = nil
  end
  local wait, delay = weigh(c, c.stored)
  checks[i], reply[i] = c, wait - delay
  admitted = admitted and (wait == 0 or shadow == 1)
end

for i, c in ipairs(checks) do
  if admitted and reply[i] <= 0 and not c.dry_run then
    charge(c)
  end
  if c.unsaved then
    save(KEYS[i], c.unsaved)
  end
  if c.reports then
    local n = #reply
    reply[n + 1], reply[n + 2] = balance(c, c.unsaved or c.stored)
  end
end
return reply

# These definitions come before each filter. They keep the order of an object's keys, and
# compute with doubles, as jq does. One that ends in "_of_gojq" keeps the original in reach.

def keys_unsorted: if type == "object" then _keys_in_order else keys end;
def _each: if type == "object" then .[_keys_in_order[]] else .[] end;
def _indexable: if type == "string" then true end; # which no subscript fits
def first: _indexable[0];
def last: _indexable[-1];
def nth($n): _indexable[$n];
def have_decnum: true;
def have_literal_numbers: true;
def map(f): [_each | f];
def tojson: _encode;
def fromjson: _decode;
def tostring: if type == "string" then . else _encode end;

def _error_of_gojq: error;
def error: _raised | _error_of_gojq;
def error(message): message | error;

# Operators. The right side is the outer loop.
def _followed_by($a; $b): $a + $b | _made_from($a; $b);
def _sum(a; b):
  b as $b | a as $a |
  if $a == null or $b == null then $a + $b
  elif ($a | type) == "object" then _followed_by($a; $b)
  else ($a | _double) + ($b | _double) end;
def _difference(a; b): (b | _double) as $b | (a | _double) - $b;
def _product(a; b):
  (b | _double) as $b | (a | _double) as $a |
  $a * $b | if type == "object" then _made_from($a; $b) end;
def _quotient(a; b): (b | _double) as $b | (a | _double) / $b;
def _remainder(a; b):
  (b | _double) as $b | (a | _double) as $a |
  if any($a, $b; type == "number" and fabs >= 9e18) then _refuse("% of so large a number") else $a % $b end;

# Changing a value.
def _short: if type == "array" and length > 9999 then _refuse("so long a path") end;
def _setpath_of_gojq($path; $value): setpath($path; $value);
def _delpaths_of_gojq($paths): delpaths($paths);
def _getpath_of_gojq($path): getpath($path);
def getpath($path): _getpath_of_gojq($path | _short);
def setpath($path; $value): . as $old | _setpath_of_gojq($path | _short; $value) | _made_from($old);
def delpaths($paths): . as $old | _delpaths_of_gojq([$paths[] | _short]) | _made_from($old);
def del(f): delpaths([path(f)]);
def _set_each(places; $value): reduce path(places) as $path (.; setpath($path; $value));
def _update(places; f):
  reduce path(places) as $path ([., []];
    . as [$whole, $doomed] | [first($whole | getpath($path) | f)] as $results |
    if $results == [] then [$whole, $doomed + [$path]] else [($whole | setpath($path; $results[0])), $doomed] end)
  | .[1] as $doomed | .[0] | delpaths($doomed);
def _update_default(places; $b): _update(places; . // $b);
def _update_sum(places; $b): _update(places; _sum(.; $b));
def _update_difference(places; $b): _update(places; _difference(.; $b));
def _update_product(places; $b): _update(places; _product(.; $b));
def _update_quotient(places; $b): _update(places; _quotient(.; $b));
def _update_remainder(places; $b): _update(places; _remainder(.; $b));
def map_values(f): _update(_each; f);
def pick(places): . as $whole | reduce path(places) as $path (null; setpath($path; $whole | getpath($path)));

# Walking a value.
def _recurse_of_gojq(f): recurse(f);
def recurse: _recurse_of_gojq(_each?);
def paths: path(recurse) | select(length > 0);
def paths(f): path(recurse | select(f)) | select(length > 0);
def walk(f): def visit: (if type == "object" then map_values(visit) elif type == "array" then map(visit) end) | f; visit;
def add(f): reduce f as $next (null; _sum(.; $next));
def add: add(_each);
def any(f): any(_each; f);
def all(f): all(_each; f);
def _flatten_of_gojq($depth): flatten($depth);
def flatten($depth): [_each] | _flatten_of_gojq($depth);
def flatten: flatten(infinite);
def _reverse_of_gojq: reverse;
def reverse: if length == 0 then [] else _reverse_of_gojq end;
def _join_of_gojq($between): join($between);
def join($between): map(if type == "number" then _encode end) | _join_of_gojq($between);
def to_entries: [keys_unsorted[] as $key | _followed_by({$key}; {value: .[$key]})];
def from_entries:
  reduce _each as $entry ({};
    _followed_by(.; $entry | {(.key // .Key // .name // .Name): (if has("value") then .value else .Value end)}));
def with_entries(f): to_entries | map(f) | from_entries;
def tostream:
  def events($path):
    [path(_each?)] as $steps |
    if $steps == [] then [$path, .] else ($steps[] as $step | getpath($step) | events($path + $step)), [$path + $steps[-1]] end;
  events([]);
def fromstream(events):
  foreach events as $event ([null, false];
    (if .[1] then null else .[0] end) as $value |
    if ($event | length) == 2 then [($value | setpath($event[0]; $event[1])), $event[0] == []]
    else [$value, ($event[0] | length) == 1] end;
    select(.[1]) | .[0]);
def INDEX(rows; key): reduce rows as $row ({}; setpath([$row | key | tostring]; $row));
def INDEX(key): INDEX(_each; key);

# Texts.
def _tohtml: tostring | format("html");
def _touri: tostring | format("uri");
def _tobase64: tostring | format("base64");
def _as_printed: if type == "number" then _encode | _decode elif type == "array" then map(_as_printed) end;
def _tocsv: _as_printed | format("csv");
def _totsv: _as_printed | format("tsv");
def _tosh: _as_printed | format("sh");
def _tonumber_of_gojq: tonumber;
def tonumber: if type == "string" and test("^-?(0|[1-9][0-9]*)(\\.[0-9]+)?([eE][-+]?[0-9]+)?$") then _decode else _tonumber_of_gojq end;

# Regular expressions.
def _in_order($keys): . as $object | reduce $keys[] as $key ({}; _followed_by(.; {($key): $object[$key]}));
def _match_of_gojq($re; $flags): match($re; $flags);
def match($re; $flags):
  _check_regexp($re; $flags) | [_match_of_gojq($re; $flags)] |
  if any(.[]; .length == 0) and any(.[]; .length > 0) then _refuse("a pattern that matches both some text and none") else .[] end |
  [.captures[] | _in_order(if .length == 0 then ["offset", "string", "length", "name"] else ["offset", "length", "string", "name"] end)] as $captures |
  _followed_by(_in_order(["offset", "length", "string"]); {$captures});
def _with_flags($re): if ($re | type) == "array" then $re else [$re] end;
def match($re): _with_flags($re) as [$re, $flags] | match($re; $flags);
def _test_of_gojq($re; $flags): test($re; $flags);
def test($re; $flags): _check_regexp($re; $flags) | _test_of_gojq($re; $flags);
def test($re): _with_flags($re) as [$re, $flags] | test($re; $flags);
def capture($re; $flags): match($re; $flags) | reduce (.captures[] | select(.name != null)) as $group ({}; setpath([$group.name]; $group.string));
def capture($re): _with_flags($re) as [$re, $flags] | capture($re; $flags);
def _checked($re; $flags): . as $text | [match($re; $flags)] | $text;
def _scan_of_gojq($re; $flags): scan($re; $flags);
def scan($re; $flags): _checked($re; $flags + "g") | _scan_of_gojq($re; $flags);
def scan($re): scan($re; null);
def _splits_of_gojq($re; $flags): splits($re; $flags);
def splits($re; $flags): _checked($re; $flags + "g") | _splits_of_gojq($re; $flags);
def splits($re): splits($re; null);
def split($re; $flags): [splits($re; $flags)];
def _sub_of_gojq($re; text; $flags): sub($re; text; $flags);
def sub($re; text; $flags):
  # Where the match is only removed, an empty one makes no difference.
  if [try (0 | text) catch 0] == [""] then _check_regexp($re; $flags) else _checked($re; $flags) end |
  _sub_of_gojq($re; text; $flags);
def sub($re; text): sub($re; text; null);
def gsub($re; text; $flags): sub($re; text; $flags + "g");
def gsub($re; text): sub($re; text; "g");
.

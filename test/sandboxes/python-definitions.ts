// Every kind of value that a model defines, and a use of each.
export const DEFINITIONS = `
import abc, collections, dataclasses, enum, functools, pathlib, typing, xml.dom.minidom

@dataclasses.dataclass(order=True)
class Point:
    x: int
    tags: list[str] = dataclasses.field(default_factory=list)
class Color(enum.Enum):
    RED = 1
    def label(self): return self.name.lower()
class Shape(abc.ABC):
    @abc.abstractmethod
    def area(self): return 1
class Square(Shape):
    __slots__ = ()
    @property
    def area(self): return super().area() * rate
class Pair(typing.NamedTuple):
    left: int
    right: int = 2
class Picky(Exception):
    def __init__(self, one, two): super().__init__(one)
@functools.cache
def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def counter():
    count = 0
    def bump():
        nonlocal count
        count += 1
    return bump, lambda: count

bump, peek = counter()
rate, point, color, square, pair = 1, Point(1), Color.RED, Square(), Pair(1)
first = second = collections.defaultdict(lambda: [0])
numbers, picky, huge = (n for n in [1]), Picky(1, 2), bytes(33 << 20)
log = open('log.txt', 'w'); log.write('left open')
pathlib.Path('helper.py').write_text('value = 1')
import helper
pathlib.Path('helper.py').write_text('broken (')
1 / 0
`;

export const USES = `
rate = 9; bump(); first['key']
[dataclasses.asdict(point), Point(2) > point, color is Color(1), color.label(), square.area, isinstance(square, Shape),
 pair._replace(left=5), fib(50), peek(), dict(second), xml.dom.minidom.parseString('<a/>').firstChild.tagName,
 open('log.txt').read()]
`;

export const USES_GIVE =
  "[{'x': 1, 'tags': []}, True, True, 'red', 9, True, Pair(left=5, right=2), 12586269025, 1, {'key': [0]}, 'a', 'left open']";

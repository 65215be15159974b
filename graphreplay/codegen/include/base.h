// What the host and the kernels share. runtime/protocol.py reads and writes the same records.
// No header here includes another, or any library: parsing those would dominate compile time.
//
// Give every member in a braced initialiser, or none. NVRTC 13.0 leaves the omitted members
// undefined, instead of zero, when the initialiser is an arm of `?:`.

typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned int u32;
typedef unsigned long long u64;
typedef long long i64;
typedef unsigned __int128 u128;
typedef __int128 i128;
typedef double f64;

constexpr u64 NONE = ~0ull;
constexpr i64 LARGEST = 0x7fffffffffffffffll, SMALLEST = -LARGEST - 1;
constexpr u32 SORT_TILE = 1024;

struct Status {
  u32 halt;         // Halt bits. Once one is set, the remaining kernels do nothing.
  u32 fault;        // The first Fault of any parameter set.
  u32 epochs;       // How many epochs the run took beyond its own.
  u32 nulls;        // Whether the result holds a null.
  u64 rows;         // The size of the result,
  u64 result_heap;  // and the words that its strings and lists take.
};

// In memory that the host can read while kernels run. A small result follows it.
struct StatusBuffer {
  u64 fence;     // The epoch of the last run that finished.
  u32 cancel;    // Written by the host.
  u32 decision;  // The last condition decided, where no graph node takes it.
  Status status;
  u64 unused[2];
};

struct Interpreter;

// The start of every argument block.
struct Launch {
  StatusBuffer* status_buffer;
  u64 status_buffer_words;
  const u64* payload_source;  // Strings, lists and batches, where the host wrote them,
  u64* payload;               // and where kernels read them.
  u64 shuffle;
  u64 stepped;
  const Interpreter* interpreter;
  u64 epoch;  // Marks the hash slots of this run, so that no table is ever cleared.
  u64 sets;
  u64 payload_words;
};

// The start of every state, which is all zeros when a run begins.
struct Control {
  Status status;
  u64 ticks;           // Progress or time, which says when to poll.
  u64 polled;          // When the host was last asked whether to stop.
  u64 arrived;         // On a GPU, the blocks that have finished the current kernel.
  i64 slow_parts;      // On a GPU, how many parts of the Program are left to the slow path.
  void* thread_state;  // On the CPU, Python's, while the GIL is released.
};

struct Run {
  const Launch& launch;
  Control& control;
  bool in_one_block = false;  // The other blocks have left the kernel, so loops are this one's.
  bool keeps_workers = false;  // On the CPU: its loops gain from threads, but too unevenly to time.
};

// Units of work from `begin` up to `end`, owned by frontier rows from `low` up to `high`.
struct Window {
  u64 begin, end;
  u32 low, high;
};

#pragma once

#include <memory>

#include "harness/support/process.h"

namespace fuselab {

// Another machine, and the way to it.
struct FarEnd {
  // It must run the words after it there, and pass standard input and output on.
  Names launcher;
  std::string name;
  // What to try if the launcher ends and does not say why.
  std::string advice;
  // Of a phone.
  std::string model{};
};

// One connection, while a shell is still at its far end. Scripts can call two functions there:
// `answer WORD...` gives one answer for each word, and `refuse TEXT` ends the connection with that reason.
class FarShell {
 public:
  explicit FarShell(const FarEnd& far);

  // Whatever is sent after the script's first answer is left for the commands of its last line to read.
  void run(const std::string& script) { send(script + "\n"); }
  void send(std::string_view bytes);
  // Throws StartError if the script has refused, and WorkerLost if the connection has ended otherwise.
  std::string answer();

  std::unique_ptr<Process> release() { return std::move(process_); }

 private:
  const FarEnd& far_;
  std::unique_ptr<Process> process_;
};

}  // namespace fuselab

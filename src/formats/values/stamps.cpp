#include "formats/values/stamps.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <ctime>
#include <tuple>

namespace traindiff::formats {
namespace {

constexpr double kDay = 86400;
constexpr std::array<std::string_view, 12> kMonths = {"Jan", "Feb", "Mar", "Apr", "May", "Jun",
                                                      "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"};
constexpr std::array<std::string_view, 7> kWeekdays = {"Mon ", "Tue ", "Wed ", "Thu ",
                                                       "Fri ", "Sat ", "Sun "};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }

// Each function takes what it recognises off the front of the text, or leaves the text whole.
class Scanner {
 public:
  Scanner(std::string_view text, const SavingRun& run) : rest_(text), run_(run) {}

  std::string run() && {
    std::string result;
    while (!rest_.empty()) {
      const char before = result.empty() ? ' ' : result.back();
      const bool in_number = is_digit(before) || (before == '.' && result.size() > 1 &&
                                                  is_digit(result[result.size() - 2]));
      const bool starts_word = !is_digit(before) && !is_letter(before);
      if (starts_word && (attempt(&Scanner::own_uuid) || attempt(&Scanner::own_name) ||
                          attempt(&Scanner::address))) {
        result += "<id>";
      } else if ((!in_number && is_digit(rest_[0]) &&
                  (attempt(&Scanner::date) || attempt(&Scanner::since_1970) ||
                   attempt(&Scanner::lone_time) || attempt(&Scanner::measured_time))) ||
                 (starts_word && attempt(&Scanner::spelled_date))) {
        result += "<time>";
      } else {
        result += rest_[0];
        rest_.remove_prefix(1);
      }
    }
    return result;
  }

  bool starts_with_uuid() && { return uuid(); }

 private:
  bool attempt(bool (Scanner::*recognise)()) {
    const std::string_view before = rest_;
    const bool found = (this->*recognise)();
    if (!found) rest_ = before;
    return found;
  }

  bool take(std::string_view word) {
    if (!rest_.starts_with(word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  bool take_one_of(std::string_view letters) {
    return !rest_.empty() && letters.find(rest_[0]) != std::string_view::npos &&
           take(rest_.substr(0, 1));
  }

  size_t take_all_of(std::string_view letters) {
    const size_t count = std::min(rest_.find_first_not_of(letters), rest_.size());
    rest_.remove_prefix(count);
    return count;
  }

  size_t take_digits() { return take_all_of("0123456789"); }

  // -1 unless that many digits follow and make a number of at most `most`.
  int number(size_t digits, int most) {
    int value = 0;
    if (rest_.size() < digits || !std::all_of(rest_.begin(), rest_.begin() + digits, is_digit))
      return -1;
    std::from_chars(rest_.data(), rest_.data() + digits, value);
    rest_.remove_prefix(digits);
    return value <= most ? value : -1;
  }

  bool ends_here() const { return rest_.empty() || !is_digit(rest_[0]); }

  template <typename Test>
  bool for_any_start(const Test& test) const {
    return test(run_.started) ||
           std::any_of(run_.made_up_starts.begin(), run_.made_up_starts.end(), test);
  }

  // A day to either side covers every time zone. `year` is 0 where none is given.
  bool is_day_of_run(int year, int month, int day) const {
    const auto days = static_cast<int64_t>((run_.ended - run_.started) / kDay) + 2;
    return for_any_start([&](double start) {
      for (int64_t offset = -1; offset <= days; ++offset) {
        const auto time = static_cast<std::time_t>(start + static_cast<double>(offset) * kDay);
        std::tm date{};
        ::gmtime_r(&time, &date);
        if (date.tm_mon + 1 == month && date.tm_mday == day &&
            (year == 0 || date.tm_year + 1900 == year))
          return true;
      }
      return false;
    });
  }

  bool fraction() { return take_one_of(".,_-") && take_digits() >= 3; }
  bool seconds() { return (take_one_of(":-_."), number(2, 60) >= 0); }
  bool zone() { return take("Z") || (take_one_of("+-") && number(2, 14) >= 0 && seconds()); }

  bool time_after_date() {
    if (take_all_of("T _-/.") > 2 || number(2, 23) < 0 || !seconds()) return false;
    if (attempt(&Scanner::seconds) && !attempt(&Scanner::fraction)) take_digits();
    attempt(&Scanner::zone);
    return ends_here();
  }

  bool date() {
    constexpr int kFirstYear = 2000;
    const int year = number(4, 2099);
    const int month = (take_one_of("-_/."), number(2, 12));
    const int day = (take_one_of("-_/."), number(2, 31));
    if (year < kFirstYear || month < 1 || day < 1) return false;
    const bool has_time = attempt(&Scanner::time_after_date);
    return ends_here() && (run_.started > 0 ? is_day_of_run(year, month, day) : has_time);
  }

  bool year_after_time() { return take(" ") && number(4, 2099) >= 0; }

  // "Tue Dec 29 09:42:45 2026", or TensorBoard's "Dec29_09-42-45".
  bool spelled_date() {
    std::ignore =
        std::any_of(kWeekdays.begin(), kWeekdays.end(), [&](auto day) { return take(day); });
    const auto* month =
        std::find_if(kMonths.begin(), kMonths.end(), [&](auto name) { return take(name); });
    if (month == kMonths.end()) return false;
    take_all_of(" ");
    const int day = number(rest_.size() > 1 && is_digit(rest_[1]) ? 2 : 1, 31);
    if (day < 1 || !attempt(&Scanner::time_after_date)) return false;
    take(" UTC");
    attempt(&Scanner::year_after_time);
    return run_.started == 0 ||
           is_day_of_run(0, static_cast<int>(month - kMonths.begin()) + 1, day);
  }

  // In seconds, or in thousandths, millionths or billionths of one.
  bool since_1970() {
    constexpr size_t kDigits = 10;
    constexpr double kSlack = 2;
    const char* first = rest_.data();
    const size_t digits = take_digits();
    if (digits < kDigits || digits > 19 || (digits - kDigits) % 3 != 0) return false;
    int64_t time = 0;
    std::from_chars(first, first + kDigits, time);
    if (rest_.size() > 1 && rest_[0] == '.' && is_digit(rest_[1]) && take(".")) take_digits();
    return run_.started > 0 && for_any_start([&](double start) {
             const double elapsed = static_cast<double>(time) - start;
             return elapsed >= -kSlack &&
                    elapsed <= (start == run_.started ? run_.ended - start + kSlack : kDay);
           });
  }

  // A time of day or a duration, with hours, minutes and seconds.
  bool lone_time() {
    if (take_digits() > 2 || !take(":") || number(2, 59) < 0 || !take(":") || number(2, 60) < 0)
      return false;
    attempt(&Scanner::fraction);
    return ends_here();
  }

  // "1.25s", "0.3 seconds".
  bool measured_time() {
    take_digits();
    if (!take(".") || take_digits() == 0) return false;
    take(" ");
    return (take("seconds") || take("secs") || take("sec") || take("ms") || take("s")) &&
           (rest_.empty() || !(is_letter(rest_[0]) || is_digit(rest_[0]) || rest_[0] == '_'));
  }

  bool uuid() {
    for (const size_t size : {8, 4, 4, 4, 12}) {
      if ((size != 8 && !take("-")) || take_all_of("0123456789abcdef") != size) return false;
    }
    return true;
  }

  // NeMo puts `uuid4().hex` and an underscore before the name of each file that it packs.
  bool uuid_before_name() {
    const std::string_view digits = rest_;
    return take_all_of("0123456789abcdef") == 32 && digits[12] == '4' &&
           std::string_view("89ab").find(digits[16]) != std::string_view::npos &&
           rest_.starts_with('_');
  }

  // Whole, or as some of its digits. Any other UUID may name a user or a product.
  bool own_uuid() {
    if (run_.started == 0) return attempt(&Scanner::uuid) || uuid_before_name();
    return run_.uuids.contains(rest_.substr(0, kUuidStart)) &&
           (attempt(&Scanner::uuid) || take_all_of("0123456789abcdef") > 0);
  }

  // As Python shows an object: "<function forward at 0x7f8815f040e0>".
  bool address() { return take("at 0x") && take_all_of("0123456789abcdef") > 0 && take(">"); }

  // Python's temporary names, the numbered folders of Lightning's loggers, and the run's own ids.
  bool own_name() {
    if (std::any_of(run_.ids.begin(), run_.ids.end(), [&](auto& id) { return take(id); }))
      return true;
    if (take("version_")) return take_digits() > 0;
    return take("tmp") && take_all_of("abcdefghijklmnopqrstuvwxyz0123456789_") == 8;
  }

  std::string_view rest_;
  const SavingRun& run_;
};

}  // namespace

std::string without_stamps(std::string_view text, const SavingRun& run) {
  constexpr size_t kShortestStamp = 6;
  return text.size() < kShortestStamp ? std::string(text) : Scanner(text, run).run();
}

std::optional<size_t> find_uuid(std::string_view text) {
  static const SavingRun no_run;
  for (size_t dash = text.find('-', kUuidStart); dash != std::string_view::npos;
       dash = text.find('-', dash + 1)) {
    if (Scanner(text.substr(dash - kUuidStart), no_run).starts_with_uuid())
      return dash - kUuidStart;
  }
  return std::nullopt;
}

bool looks_like_id(std::string_view word) {
  constexpr size_t kShortest = 6;
  if (word.size() < kShortest) return false;
  if (word.find_first_not_of("0123456789abcdef") == std::string_view::npos) return true;
  // "resnet50" and "2layers" turn once between letters and digits.
  size_t turns = 0;
  for (size_t i = 1; i < word.size(); ++i)
    turns += is_digit(word[i]) != is_digit(word[i - 1]) ? 1 : 0;
  return turns >= 2 &&
         std::all_of(word.begin(), word.end(), [](char c) { return is_digit(c) || is_letter(c); });
}

}  // namespace traindiff::formats

// Addresses in object storage. The parameters of an rclone connection string may be credentials,
// so none of them is ever shown or stored: ":s3,key=x:bucket/a" is ":s3,...:bucket/a" everywhere,
// and the parameters are kept aside, for the life of the process, like its environment.
#pragma once

#include <map>
#include <string>

namespace toolkit {

/// Whether the text has the form NAME://PATH, NAME:PATH or :BACKEND:PATH, perhaps with parameters
/// after the name, and no local file is called that.
bool is_remote(const std::string& text);

/// An address without its parameters, and anything else as it is. Throws if it is malformed.
std::string public_form(const std::string& text);

/// Keeps the parameters of an address that the user typed, if the text is one. No others are ever
/// used: they can name a command to run, so those in a stranger's recipe or checkpoint must not be.
void accept_address(const std::string& text);

/// The message without the parameters of any accepted address that it quotes.
std::string hide_credentials(std::string message);

class Address {
 public:
  /// Throws if it is malformed, or has parameters and none were accepted for that remote.
  explicit Address(const std::string& text);

  /// Its public form.
  std::string text() const;
  /// An rclone remote, or with a leading colon a backend.
  const std::string& name() const { return name_; }
  const std::string& path() const { return path_; }
  bool is_url() const { return is_url_; }
  const std::map<std::string, std::string>& parameters() const { return parameters_; }

  /// The last part of the path.
  std::string filename() const { return path_.substr(path_.rfind('/') + 1); }
  Address parent() const;
  Address operator/(const std::string& below) const;

 private:
  friend std::string public_form(const std::string& text);
  friend void accept_address(const std::string& text);

  Address() = default;
  static Address parse(const std::string& text);
  std::string head() const;

  std::string name_;
  std::map<std::string, std::string> parameters_;
  bool has_parameters_ = false;  ///< Also if they are left out, as in the public form.
  bool is_url_ = false;
  std::string path_;
};

}  // namespace toolkit

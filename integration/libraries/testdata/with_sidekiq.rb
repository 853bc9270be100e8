# See queues_test.go for the modes work and produce.
require "sidekiq"
require "sidekiq/api"
require "sidekiq/cli"
require "sidekiq/launcher"

Redis.silence_deprecations = true if Redis.respond_to?(:silence_deprecations=)
Sidekiq.logger.level = Logger::ERROR

def note(path, id) = File.write(path, "#{id}\n", mode: "a")

class Noted
  include Sidekiq::Worker
  def perform(id) = note($ran, id)
end

class Counted
  include Sidekiq::Worker
  def perform(n) = $done << n
end

class Broken
  include Sidekiq::Worker
  def perform = raise("as intended")
end

def pool(url) = Sidekiq::RedisConnection.create(url: url, size: 12, network_timeout: 60)

def launch(url)
  Sidekiq.redis = pool(url)
  Sidekiq.options.merge!(queues: ["default"], concurrency: 1, poll_interval_average: 0.1, environment: "production")
  Sidekiq::Launcher.new(Sidekiq.options).tap(&:run)
end

# The test that runs the program has the deadline.
def eventually = (sleep 0.02 until yield)

case ARGV[0]
when "work"
  $ran = ARGV[2]
  launch(ARGV[1])
  sleep
when "produce"
  Sidekiq.redis = pool(ARGV[1])
  (0..).each do |n|
    Noted.perform_async("#{ARGV[2]}#{n}")
    note(ARGV[3], "#{ARGV[2]}#{n}")
    sleep 0.05
  rescue Redis::BaseError => e # it was not acknowledged, so it may run or not
    puts e.inspect
  end
else
  $done = Queue.new
  Sidekiq.error_handlers.clear
  clients = ARGV.map { |url| Sidekiq::Client.new(pool(url)) }
  9.times { |n| clients[n % 3].push("class" => Counted, "args" => [n]) }
  clients[1].push("class" => Counted, "args" => [9], "at" => Time.now.to_f + 0.2)
  clients[2].push("class" => Broken, "args" => [])
  launch(ARGV[0])
  done = Array.new(10) { $done.pop }
  raise "the jobs ran as #{done}" unless done == (0..9).to_a
  eventually { Sidekiq::RetrySet.new.size == 1 && Sidekiq::ProcessSet.new.size == 1 }
  raise "jobs are left" unless Sidekiq::Stats.new.enqueued.zero? && Sidekiq::ScheduledSet.new.size.zero?
  puts "passed"
end
